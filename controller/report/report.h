#pragma once

#include "controller/report/pair_notes.h"

namespace proctor {

// One page with no script, which loads nothing. Both throw an InputError for a malformed record.
std::string ReportHtml(const SideBySide& sides, const std::vector<PairNotes>& pairs, bool hide_expected);
std::string ReportCsv(const std::vector<StoredRun>& runs, bool hide_expected);

}  // namespace proctor
