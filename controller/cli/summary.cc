#include "controller/cli/summary.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/evidence/comparison_text.h"

namespace proctor {
namespace {

// The page has them all.
std::string FirstNames(std::vector<std::string> names) {
  constexpr size_t kShown = 10;
  const size_t rest = names.size() - std::min(names.size(), kShown);
  names.resize(names.size() - rest);
  for (std::string& name : names) name = Printable(name, 80);
  return names.empty() ? "-" : Join(names, ", ") + (rest == 0 ? "" : fmt::format(" and {} more", rest));
}

std::string FormatPair(const PairNotes& pair) {
  std::string text = fmt::format("{}\n  {}\n", Printable(pair.title), pair.outcome);
  for (const PairNotes::LeftOut& group : pair.left_out)
    text += fmt::format("  {}: {}\n", Printable(group.reason), FirstNames(group.tasks));
  for (const std::string& term : pair.other_terms) text += fmt::format("  {}\n", Printable(term));
  return text + "\n";
}

}  // namespace

std::string FormatComparison(const Json& comparison) {
  const Json& modes = comparison.at("modes");
  std::vector<Row> rows = {{"MEAN OF A TRIAL"}};
  for (const Json& mode : modes) rows[0].push_back(mode["mode"]);
  for (size_t i = 1; i < modes.size(); ++i) rows[0].push_back(rows[0][i + 1] + " - " + rows[0][1]);
  for (const ComparisonRow& compared : ComparisonRows(comparison)) {
    Row& row = rows.emplace_back(Row{compared.title});
    for (const Json& estimate : compared.means) row.push_back(FormatEstimate(compared.metric, estimate));
    for (const Json& estimate : compared.differences) row.push_back(FormatEstimate(compared.metric, estimate, true));
  }
  for (const auto& [key, title] : {std::pair{"tasks", "Tasks"}, std::pair{"trials", "Trials"},
                                   std::pair{"halted", "Halted"}, std::pair{"errors", "Errors"}}) {
    Row& row = rows.emplace_back(Row{title});
    for (const Json& mode : modes) row.push_back(mode[key].dump());
  }
  if (std::any_of(modes.begin(), modes.end(), [](const Json& mode) { return mode.contains("retried"); })) {
    Row& row = rows.emplace_back(Row{"Tried again after an error"});
    for (const Json& mode : modes) row.push_back(std::to_string(mode.value("retried", 0)));
  }
  return fmt::format("{}{}\n\n", FormatTable(rows), Method(comparison));
}

std::string FormatDisputes(const Json& comparison) {
  constexpr size_t kShown = 20;
  const std::vector<std::string> lines = DisputeLines(comparison);
  std::string text = lines.empty() ? "" : fmt::format("Disputed. {}:\n", kDisputedMeaning);
  for (size_t i = 0; i < std::min(lines.size(), kShown); ++i) text += "  " + Printable(lines[i]) + "\n";
  if (lines.size() > kShown) text += fmt::format("  and {} more, which summary.json lists\n", lines.size() - kShown);
  return lines.empty() ? "" : text + "\n";
}

std::string FormatSideBySide(const SideBySide& sides, const std::vector<PairNotes>& pairs) {
  std::vector<Row> rows = {{"MODE", "MODEL", "AGENT"}};
  for (const ReportColumn& column : sides.columns) {
    rows.push_back({column.name, FirstNames({column.models.begin(), column.models.end()}),
                    FirstNames({column.agents.begin(), column.agents.end()})});
  }
  std::string text = FormatTable(rows) + "\n" + FormatComparison(sides.result) + FormatDisputes(sides.result);
  for (const PairNotes& pair : pairs) text += FormatPair(pair);
  return text;
}

}  // namespace proctor
