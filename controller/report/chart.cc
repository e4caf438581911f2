#include "controller/report/chart.h"

#include <algorithm>

#include "common/base/error.h"
#include "controller/report/markup.h"

namespace proctor {

std::string ChartHtml(const Json& modes, const ComparisonRow& row) {
  constexpr size_t kColours = 6;
  const Metric& metric = row.metric;
  double most = metric.is_share ? 1 : 0;
  for (const Json& estimate : row.means) {
    if (!estimate.is_null())
      most = std::max<double>(most, estimate.at(estimate.at("high").is_null() ? "mean" : "high"));
  }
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
