#include "controller/report/tables.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/intervals.h"
#include "controller/report/chart.h"
#include "controller/report/markup.h"
#include "controller/report/trial_list.h"
#include "controller/tasks/task.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

std::string TableHtml(const char* id, const std::string& rows) {
  return fmt::format("<div class=scroll><table id={}>{}</table></div>", id, rows);
}

std::string ColumnHeadings(const SideBySide& sides) {
  std::string html;
  for (const ReportColumn& column : sides.columns) html += "<th>" + Escaped(column.name);
  return html;
}

std::string NamesCell(const char* style, const std::set<std::string>& names) {
  std::vector<std::string> items;
  items.reserve(names.size());
  for (const std::string& name : names) items.push_back("<code>" + Escaped(name, 120) + "</code>");
  return fmt::format("<td class={}>{}{}", style, names.size() > 1 ? "<b>Several, pooled:</b> " : "",
                     names.empty() ? "-" : Join(items, "; "));
}

std::string EstimateCell(const Metric& metric, const Json& estimate, bool with_sign) {
  const std::string text = FormatEstimate(metric, estimate, with_sign);
  const size_t interval = std::min(text.find(" ("), text.size());
  return fmt::format("<td>{}<small>{}</small>", text.substr(0, interval), text.substr(interval));
}

std::string PairHtml(const PairNotes& pair) {
  std::string items;
  for (const PairNotes::LeftOut& group : pair.left_out) {
    std::vector<std::string> names;
    names.reserve(group.tasks.size());
    for (const std::string& task : group.tasks) names.push_back("<code>" + Escaped(task) + "</code>");
    items += fmt::format("<li>{}: {}", Escaped(group.reason, 1000), Join(names, ", "));
  }
  for (const std::string& term : pair.other_terms) items += "<li>" + Escaped(term, 1000);
  return fmt::format("<div class=pair><h3>{}</h3><p>{}</p>{}</div>\n", Escaped(pair.title, 1000),
                     Escaped(pair.outcome, 1000), items.empty() ? "" : "<ul>" + items + "</ul>");
}

std::string DisputesHtml(const Json& comparison) {
  std::string items;
  for (const std::string& line : DisputeLines(comparison)) items += "<li>" + Escaped(line, 1000);
  return items.empty() ? ""
                       : fmt::format("<h2>Disputed</h2><p>{}.</p><ul id=disputed>{}</ul>\n", kDisputedMeaning, items);
}

// A dash unless the column has that content under that name. It is shaded by its score, and leads to its worst trial.
std::string TaskScoreCell(const SideBySide& sides, const ReportColumn& column, const std::string& task,
                          const std::string& sha256) {
  std::vector<double> scores;
  const StoredTrial* worst = nullptr;
  if (const auto trials = column.tasks.find(task); trials != column.tasks.end()) {
    for (const StoredTrial* trial : trials->second) {
      const Json& figures = trial->summary.at("figures");
      if (trial->summary.at("task_sha256") != sha256 || figures.at("counted") != true) continue;
      if (worst == nullptr || figures.at("score") < worst->summary["figures"]["score"]) worst = trial;
      scores.push_back(figures.at("score"));
    }
  }
  if (worst == nullptr) return "<td>-";
  const double mean = MeanOf(scores);
  return fmt::format("<td class={}><a href=#{}>{}<small> ({})</small></a>",
                     mean == 1   ? "full"
                     : mean == 0 ? "none"
                                 : "part",
                     AnchorOf(sides, column, *worst), FormatAmount(kMetrics[0], mean), scores.size());
}

}  // namespace

std::string ModesHtml(const SideBySide& sides) {
  std::string rows = "<tr><th>Mode<th>Model<th>Agent<th>Tasks<th>Trials<th>Halted<th>Errors<th>Spent";
  for (size_t i = 0; i < sides.columns.size(); ++i) {
    const ReportColumn& column = sides.columns[i];
    const Json& mode = sides.result.at("modes").at(i);
    rows += "<tr><th>" + Escaped(column.name) + NamesCell("served", column.models);
    if (!column.answered_by.empty()) {
      rows += fmt::format(" <small>answered by {}</small>",
                          Escaped(Join({column.answered_by.begin(), column.answered_by.end()}, ", ")));
    }
    rows += NamesCell("agent", column.agents);
    for (const char* key : {"tasks", "trials", "halted", "errors"}) rows += "<td>" + TextOf(mode, key);
    rows += "<td>" + Dollars(mode.at("micro_usd"));
  }
  return TableHtml("modes", rows);
}

std::string ComparisonHtml(const SideBySide& sides, const std::vector<PairNotes>& pairs) {
  std::string charts;
  std::string rows = "<tr><th>Mean of a trial" + ColumnHeadings(sides);
  for (size_t i = 1; i < sides.columns.size(); ++i)
    rows += fmt::format("<th>{} &minus; {}", Escaped(sides.columns[i].name), Escaped(sides.columns[0].name));
  const std::vector<ComparisonRow> metrics = ComparisonRows(sides.result);
  for (const ComparisonRow& row : metrics) {
    charts += ChartHtml(sides.result.at("modes"), row);
    rows += "<tr><th>" + row.title;
    for (const Json& estimate : row.means) rows += EstimateCell(row.metric, estimate, false);
    for (const Json& estimate : row.differences) rows += EstimateCell(row.metric, estimate, true);
  }
  std::string html = "<h2>Comparison</h2>";
  for (const PairNotes& pair : pairs) html += PairHtml(pair);
  return html +
         fmt::format("<div class=charts>{}</div>{}<p class=facts>{}</p>\n", charts, TableHtml("means", rows),
                     Method(sides.result)) +
         ScoreAgainstCostHtml(sides.result.at("modes"), metrics) + DisputesHtml(sides.result);
}

std::string TasksHtml(const SideBySide& sides) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> hashes;  // By NaturalKey and name.
  for (const ReportColumn& column : sides.columns) {
    for (const auto& [name, trials] : column.tasks)
      hashes[{NaturalKey(name), name}].insert(TextOf(trials.at(0)->summary, "task_sha256"));
  }
  if (sides.columns.size() == 1 || hashes.size() == 1) return "";
  std::string rows = "<tr><th>Mean score (repeats)";
  for (const ReportColumn& column : sides.columns) {
    rows += "<th>" + Escaped(column.name);
    if (!column.models.empty())
      rows += " <small>" + Escaped(Join({column.models.begin(), column.models.end()}, ", "), 120) + "</small>";
  }
  for (const auto& [key, versions] : hashes) {
    const std::string& name = key.second;
    for (const std::string& sha256 : versions) {
      rows += "<tr><th>" + Escaped(name);
      if (versions.size() > 1)
        rows += fmt::format(" <small>content {}</small>", Escaped(sha256.substr(0, kShownHashDigits)));
      if (sides.comparison.IsAssisted(name, sha256)) rows += fmt::format(" <small>{}</small>", kAssistedLabel);
      for (const ReportColumn& column : sides.columns) rows += TaskScoreCell(sides, column, name, sha256);
    }
  }
  return "<h2>Tasks</h2>" + TableHtml("tasks", rows) + "\n";
}

}  // namespace proctor
