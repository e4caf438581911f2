#pragma once

#include "controller/report/stored.h"

namespace proctor {

struct ReportHeading {
  std::string title;
  bool verified = false;
  std::string verification;  // One sentence.
  bool hide_expected = false;
};

// One page with no script, which loads nothing. Both throw an InputError for a malformed record.
std::string ReportHtml(const std::vector<StoredTrial>& trials, const ReportHeading& heading);
std::string ReportCsv(const std::vector<StoredTrial>& trials);

}  // namespace proctor
