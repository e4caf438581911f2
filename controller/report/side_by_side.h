#pragma once

#include <set>

#include "controller/evidence/comparison.h"
#include "controller/report/stored.h"

namespace proctor {

// One mode of one run.
struct ReportColumn {
  std::string name;  // The mode's label, or RUN/LABEL where there are several runs.
  const StoredRun* run = nullptr;
  // Runs that share a folder may have used one label for several.
  std::set<std::string> agents = {};
  std::set<std::string> models = {};
  std::set<std::string> answered_by = {};  // The models' names in the provider's replies.
  std::map<std::string, std::vector<const StoredTrial*>> tasks = {};
};

// The modes of some runs, compared with the first run's first. The runs must outlive it.
struct SideBySide {
  // Throws an InputError for a malformed record.
  explicit SideBySide(const std::vector<StoredRun>& all);

  const std::vector<StoredRun>& runs;
  std::vector<ReportColumn> columns;  // In the order of the comparison's modes.
  Comparison comparison;
  Json result;  // The comparison's.
};

}  // namespace proctor
