#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/report/chart.h"
#include "controller/report/markup.h"
#include "controller/report/report.h"
#include "controller/report/trial_page.h"
#include "host-shim/relay/money.h"

namespace proctor {
namespace {

// The trials share this much, and each gets at least enough for its outline.
constexpr size_t kAllTrialsBytes = size_t{16} << 20;
constexpr size_t kLeastTrialBytes = size_t{4} << 10;
constexpr size_t kMostTrialBytes = size_t{2} << 20;

// Should anything slip past the escaping, it can neither run nor load.
constexpr const char* kHead = R"(<!doctype html>
<html lang=en><meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name=viewport content="width=device-width, initial-scale=1">
)";

constexpr const char* kTrialsHeading = R"(<h2>Trials</h2>
<input type=radio name=show id=all checked><label for=all>All</label>
<input type=radio name=show id=unsolved><label for=unsolved>Not solved</label>
<input type=radio name=show id=tripped><label for=tripped>With violations</label>
<div class=trials><div class=columns><b>Task</b><span class=repeat>Repeat</span><span>Mode</span><span>Passed</span><span class=wide>Turns</span>
<span class=wide>Seconds</span><span class=wide>Cost</span><span class=names>Violations</span></div>
)";

std::string ModesHtml(const Json& modes, const std::vector<StoredTrial>& trials) {
  std::string html = "<div class=scroll><table><tr><th>Mode<th>Trials<th>Halted<th>Errors<th>Spent<th>Agent";
  for (const Json& mode : modes) {
    std::set<std::string> agents;  // Runs that share a folder may have used one label for several.
    for (const StoredTrial& trial : trials) {
      if (trial.summary["mode"] != mode["mode"]) continue;
      agents.insert(fmt::format("<code>{}</code> <small>{}</small>", Escaped(TextOf(trial.summary, "agent"), 120),
                                Escaped(TextOf(trial.summary, "model"), 120)));
    }
    html +=
        fmt::format("<tr><th>{}<td>{}<td>{}<td>{}<td>{}<td class=agent>{}{}", Escaped(TextOf(mode, "mode")),
                    TextOf(mode, "trials"), TextOf(mode, "halted"), TextOf(mode, "errors"), Dollars(mode["micro_usd"]),
                    agents.size() > 1 ? "<b>Several, pooled:</b> " : "", Join({agents.begin(), agents.end()}, "; "));
  }
  return html + "</table></div>";
}

std::string EstimateCell(const Metric& metric, const Json& estimate, bool with_sign) {
  const std::string text = FormatEstimate(metric, estimate, with_sign);
  const size_t interval = std::min(text.find(" ("), text.size());
  return fmt::format("<td>{}<small>{}</small>", text.substr(0, interval), text.substr(interval));
}

std::string ComparisonHtml(const Json& comparison) {
  const Json& modes = comparison["modes"];
  std::string charts;
  std::string table = "<tr><th>Mean of a trial";
  for (const Json& mode : modes) table += "<th>" + Escaped(TextOf(mode, "mode"));
  for (size_t i = 1; i < modes.size(); ++i)
    table += fmt::format("<th>{} &minus; {}", Escaped(TextOf(modes[i], "mode")), Escaped(TextOf(modes[0], "mode")));
  for (const Metric& metric : MetricsWorthShowing(comparison)) {
    charts += ChartHtml(comparison, metric);
    table += fmt::format("<tr><th>{}", metric.title);
    for (const Json& mode : modes) table += EstimateCell(metric, mode["means"][metric.key], false);
    for (size_t i = 1; i < modes.size(); ++i) table += EstimateCell(metric, modes[i]["differences"][metric.key], true);
  }
  return fmt::format(
      "<h2>Comparison</h2><div class=charts>{}</div><div class=scroll><table>{}</table></div><p class=facts>{}</p>\n",
      charts, table, Method(comparison));
}

}  // namespace

std::string ReportHtml(const std::vector<StoredTrial>& trials, const ReportHeading& heading) {
  const Detail detail{std::clamp(kAllTrialsBytes / trials.size(), kLeastTrialBytes, kMostTrialBytes),
                      heading.hide_expected};
  std::string rows;
  std::vector<Json> summaries;
  for (const StoredTrial& trial : trials) {
    try {
      rows += TrialHtml(trial, detail);
      Compare({summaries.emplace_back(trial.summary)});  // So that a malformed one is named.
    } catch (const Json::exception& error) {
      Reject("{}: its records are malformed: {}", trial.dir.native(), error.what());
    }
  }
  const Json comparison = Compare(summaries);
  const std::string title = Escaped(heading.title);
  return fmt::format(
             "{}<title>{} · Proctor</title>\n<style>\n{}</style>\n<main><h1>{}</h1><p class=\"seal {}\">{}</p>{}\n",
             kHead, title, ReadSmallFile(InstallPrefix() / "share/proctor/report/report.css"), title,
             heading.verified ? "good" : "bad", Escaped(heading.verification, 1000),
             heading.hide_expected ? "<p class=facts>Expected values are left out.</p>" : "") +
         ModesHtml(comparison["modes"], trials) + ComparisonHtml(comparison) + kTrialsHeading + rows +
         "</div></main></html>\n";
}

}  // namespace proctor
