#pragma once

#include "controller/evidence/comparison.h"

namespace proctor {

// One metric of a comparison: a bar from 0 to each mode's mean, with its interval.
std::string ChartHtml(const Json& comparison, const Metric& metric);

}  // namespace proctor
