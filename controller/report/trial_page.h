#pragma once

#include "controller/report/stored.h"

namespace proctor {

struct Detail {
  size_t bytes = 0;  // About the most that one trial may take.
  bool hide_expected = false;
};

// What goes into a trial's <details>: its row, and its timeline, changes and cases. A link to `anchor` opens it.
std::string TrialHtml(const StoredTrial& trial, const Detail& detail, const std::string& anchor);
std::string TimelineHtml(const StoredTrial& trial, const Detail& detail);

}  // namespace proctor
