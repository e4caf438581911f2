#pragma once

#include "controller/evidence/comparison_text.h"

namespace proctor {

// One row of a comparison: a bar from 0 to each mode's mean, with its interval.
std::string ChartHtml(const Json& modes, const ComparisonRow& row);
// A point for each mode, with both intervals. Empty if nothing was spent.
std::string ScoreAgainstCostHtml(const Json& modes, const std::vector<ComparisonRow>& rows);

}  // namespace proctor
