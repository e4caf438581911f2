#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/report/markup.h"
#include "controller/report/moments.h"
#include "controller/report/trial_page.h"

namespace proctor {
namespace {

std::string MomentHtml(const Moment& moment, int64_t start, size_t limit) {
  const std::string time = start == 0 || moment.unix_ms < start
                               ? ""
                               : fmt::format("{:.1f} s", static_cast<double>(moment.unix_ms - start) / 1000);
  const std::string_view text = TrimRight(moment.text);
  return fmt::format("<div class=\"moment {}\"><time>{}</time><b>{}</b>{}</div>", moment.style, time,
                     Escaped(moment.title, 500), text.empty() ? "" : "<pre>\n" + EscapedLines(text, limit) + "</pre>");
}

}  // namespace

std::string TimelineHtml(const StoredTrial& trial, const Detail& detail) {
  const Json traces = trial.Read("execution-traces.json");
  const std::vector<Moment> moments = Moments(trial, traces, detail.hide_expected);
  const int64_t start = !moments.empty() && moments[0].style == "launch" ? moments[0].unix_ms : 0;
  // Each has a share of its own, so that a long conversation hides no violation.
  Section work(detail.bytes * 3 / 10);
  Section alarms(detail.bytes / 10);
  const size_t limit = std::clamp<size_t>(detail.bytes / 5 / (moments.size() + 2), 200, 16384);
  std::string html;
  for (const Moment& moment : moments) {
    Section& section = moment.style == "alarm" ? alarms : work;
    if (!section.Admits()) continue;
    const std::string item = MomentHtml(moment, start, limit);
    section.Charge(item);
    html += item;
  }
  html += work.Finish("steps") + alarms.Finish("violations");
  for (const Moment& moment : LastMoments(trial.summary, traces))
    html += MomentHtml(moment, 0, std::max(limit, detail.bytes / 40));
  return html;
}

}  // namespace proctor
