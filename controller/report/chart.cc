#include "controller/report/chart.h"

#include <algorithm>

#include "common/base/error.h"
#include "controller/report/markup.h"

namespace proctor {
namespace {

constexpr size_t kColours = 6;

// Where its axis ends.
double Most(const ComparisonRow& row) {
  double most = row.metric.is_share ? 1 : 0;
  for (const Json& estimate : row.means) {
    if (!estimate.is_null())
      most = std::max<double>(most, estimate.at(estimate.at("high").is_null() ? "mean" : "high"));
  }
  return most;
}

// In percent of the axis. An estimate without an interval has its mean for both ends.
double Place(const Json& estimate, const char* key, double most) {
  return std::clamp(100 * estimate.at(estimate.at(key).is_null() ? "mean" : key).get<double>() / most, 0.0, 100.0);
}

std::string AxesHtml(const Metric& cost, double most) {
  std::string html;
  for (const int percent : {0, 25, 50, 75, 100}) {
    html += fmt::format(
        R"(<line class=rule x1=0 x2="100%" y1="{0}%" y2="{0}%" /><text x=-8 y="{0}%" dy=4 text-anchor=end>{1:.2f}</text>)",
        100 - percent, percent / 100.0);
  }
  for (const auto& [percent, anchor] : {std::pair{0, "start"}, std::pair{50, "middle"}, std::pair{100, "end"}}) {
    html += fmt::format(R"(<text x="{}%" y="100%" dy=20 text-anchor={}>{}</text>)", percent, anchor,
                        FormatAmount(cost, most * percent / 100));
  }
  return html;
}

}  // namespace

std::string ScoreAgainstCostHtml(const Json& modes, const std::vector<ComparisonRow>& rows) {
  const ComparisonRow& scores = rows.at(0);
  const auto costs = std::ranges::find_if(
      rows, [](const ComparisonRow& row) { return row.metric.key == std::string_view("micro_usd"); });
  if (costs == rows.end()) return "";
  const double most = 1.1 * Most(*costs);
  std::string marks = AxesHtml(costs->metric, most);
  std::string legend;
  for (size_t i = 0; i < modes.size(); ++i) {
    const Json& score = scores.means.at(i);
    const Json& cost = costs->means.at(i);
    if (score.is_null() || cost.is_null()) continue;
    const auto x = [&](const char* key) { return fmt::format("\"{:.2f}%\"", Place(cost, key, most)); };
    const auto y = [&](const char* key) { return fmt::format("\"{:.2f}%\"", 100 - Place(score, key, 1)); };
    marks += fmt::format(
        "<line x1={2} x2={3} y1={1} y2={1} /><line x1={0} x2={0} y1={4} y2={5} /><circle class=c{6} cx={0} cy={1} r=9 "
        "/>"
        "<text class=number x={0} y={1} dy=4 text-anchor=middle>{7}</text>",
        x("mean"), y("mean"), x("low"), x("high"), y("low"), y("high"), i % kColours, i + 1);
    legend += fmt::format("<li value={}><b>{}</b> scores {} for {}", i + 1, Escaped(TextOf(modes[i], "mode")),
                          FormatAmount(scores.metric, score.at("mean")), FormatAmount(costs->metric, cost.at("mean")));
  }
  return fmt::format(
      "<h2>Score against cost</h2><p class=facts>{} upwards, and the mean cost of a trial to the right. The lines are "
      "the intervals of the table above.</p><div id=costs><svg role=img aria-label=\"Score against cost\" "
      "height=240>{}</svg><ol>{}</ol></div>\n",
      scores.title, marks, legend);
}

std::string ChartHtml(const Json& modes, const ComparisonRow& row) {
  const Metric& metric = row.metric;
  const double most = Most(row);
  std::string html = fmt::format("<figure><figcaption>{}</figcaption>", row.title);
  for (size_t i = 0; i < modes.size(); ++i) {
    const Json& estimate = row.means.at(i);
    if (estimate.is_null()) continue;
    const auto x = [&](const char* key) {
      return fmt::format("{:.2f}%", most > 0 ? 100 * estimate.at(key).get<double>() / most : 0);
    };
    const std::string whisker =
        estimate["low"] == estimate["high"]
            ? ""
            : fmt::format(R"(<line x1="{0}" x2="{1}" y1=8 y2=8 /><line x1="{0}" x2="{0}" y1=4 y2=12 />)"
                          R"(<line x1="{1}" x2="{1}" y1=4 y2=12 />)",
                          x("low"), x("high"));
    html += fmt::format(
        R"(<span>{}</span><svg role=img aria-label="{}" height=16><rect class=c{} width="{}" height=16 rx=2 />{}</svg><b>{}</b>)",
        Escaped(TextOf(modes[i], "mode")), FormatEstimate(metric, estimate), i % kColours, x("mean"), whisker,
        FormatAmount(metric, estimate["mean"]));
  }
  return html + "</figure>";
}

}  // namespace proctor
