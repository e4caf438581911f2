#include "controller/cli/summary.h"

#include "common/base/error.h"
#include "controller/cli/table.h"
#include "controller/evidence/comparison.h"

namespace proctor {

std::string FormatComparison(const Json& comparison) {
  const Json& modes = comparison.at("modes");
  std::vector<Row> rows = {{"MEAN OF A TRIAL"}};
  for (const Json& mode : modes) rows[0].push_back(mode["mode"]);
  for (size_t i = 1; i < modes.size(); ++i) rows[0].push_back(rows[0][i + 1] + " - " + rows[0][1]);
  for (const Metric& metric : MetricsWorthShowing(comparison)) {
    Row& row = rows.emplace_back(Row{metric.title});
    for (const Json& mode : modes) row.push_back(FormatEstimate(metric, mode["means"][metric.key]));
    for (size_t i = 1; i < modes.size(); ++i)
      row.push_back(FormatEstimate(metric, modes[i]["differences"][metric.key], true));
  }
  for (const auto& [key, title] :
       {std::pair{"trials", "Trials"}, std::pair{"halted", "Halted"}, std::pair{"errors", "Errors"}}) {
    Row& row = rows.emplace_back(Row{title});
    for (const Json& mode : modes) row.push_back(mode[key].dump());
  }
  return fmt::format("{}{}\n\n", FormatTable(rows), Method(comparison));
}

}  // namespace proctor
