#pragma once

#include "controller/report/side_by_side.h"

namespace proctor {

// Every trial, with controls to filter and sort them. Those are radio buttons that the style sheet looks at, so the
// page needs no script.
std::string TrialsHtml(const SideBySide& sides, bool hide_expected);

// For a link to one of `sides`'s trials.
std::string AnchorOf(const SideBySide& sides, const ReportColumn& column, const StoredTrial& trial);

}  // namespace proctor
