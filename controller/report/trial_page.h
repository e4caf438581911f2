#pragma once

#include "controller/report/stored.h"

namespace proctor {

struct Detail {
  size_t bytes = 0;  // About the most that one trial may take.
  bool hide_expected = false;
};

// A trial's row, which opens to its timeline, changes and cases.
std::string TrialHtml(const StoredTrial& trial, const Detail& detail);
std::string TimelineHtml(const StoredTrial& trial, const Detail& detail);

}  // namespace proctor
