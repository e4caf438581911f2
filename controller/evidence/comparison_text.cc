#include "controller/evidence/comparison_text.h"

#include <algorithm>
#include <cmath>

#include "common/base/error.h"

namespace proctor {
namespace {

std::string PlaceOfLabel(std::string_view label) { return fmt::format("/by_grading/{}", label); }

bool HasLabel(const Json& modes, std::string_view label) {
  const Json::json_pointer place(PlaceOfLabel(label));
  return std::any_of(modes.begin(), modes.end(), [&](const Json& mode) { return mode.contains(place); });
}

// `place` is that of the estimates within a mode.
ComparisonRow RowAt(const Json& modes, const std::string& place, const Metric& metric, const std::string& suffix) {
  ComparisonRow row{metric, metric.title + suffix};
  for (const Json& mode : modes) {
    const auto estimate = [&](const char* kind) {
      const Json::json_pointer pointer(fmt::format("{}/{}/{}", place, kind, metric.key));
      return mode.contains(pointer) ? mode.at(pointer) : Json();
    };
    if (!row.means.empty()) row.differences.push_back(estimate("differences"));
    row.means.push_back(estimate("means"));
  }
  return row;
}

std::string UnitsOfIntervals(const Json& modes) {
  std::set<size_t> counts;
  for (const Json& mode : modes) counts.insert(mode.at("tasks").get<size_t>());
  counts.erase(0);
  if (counts.size() != 1) {
    return fmt::format("each mode's own tasks, each by the mean of its repeats{}",
                       counts.contains(1) ? " (or over the repeats, if it has one task)" : "");
  }
  return counts.contains(1) ? "the repeats of one task"
                            : fmt::format("{} tasks, each by the mean of its repeats", *counts.begin());
}

}  // namespace

std::string GradingSuffix(bool any_assisted, bool any_separated) {
  return any_assisted ? fmt::format(", {}{}", any_separated ? "partly " : "", kAssistedLabel) : "";
}

std::string MeanByLabel(const std::string& overall, const LabelMean& separated, const LabelMean& assisted) {
  std::string text = overall + GradingSuffix(assisted.count != 0, separated.count != 0);
  if (assisted.count == 0 || separated.count == 0) return text;
  return fmt::format("{} ({} over {} {}, {} over {} {})", text, separated.mean, separated.count, kSeparatedLabel,
                     assisted.mean, assisted.count, kAssistedLabel);
}

std::vector<ComparisonRow> ComparisonRows(const Json& comparison) {
  const Json& modes = comparison.at("modes");
  const bool assisted = HasLabel(modes, kAssistedLabel);
  const bool separated = HasLabel(modes, kSeparatedLabel);
  const auto is_above_zero = [](const Json& estimate) { return !estimate.is_null() && estimate.at("mean") != 0; };
  std::vector<ComparisonRow> rows;
  for (const Metric& metric : kMetrics) {
    ComparisonRow row = RowAt(modes, "", metric, metric.is_share ? GradingSuffix(assisted, separated) : "");
    if (metric.is_share || std::ranges::any_of(row.means, is_above_zero)) rows.push_back(std::move(row));
    if (!metric.is_share || !assisted || !separated) continue;
    for (const std::string_view label : {kSeparatedLabel, kAssistedLabel})
      rows.push_back(RowAt(modes, PlaceOfLabel(label), metric, fmt::format(", {}", label)));
  }
  if (!modes.empty() && modes[0].contains("disputed")) {
    const auto after_scores = std::ranges::find_if(
        rows, [](const ComparisonRow& row) { return row.metric.key != std::string_view("score"); });
    rows.insert(after_scores, RowAt(modes, "", kUnguardedScore, ""));
  }
  return rows;
}

std::vector<std::string> DisputeLines(const Json& comparison) {
  const Json& modes = comparison.at("modes");
  std::vector<std::string> lines;
  for (const Json& mode : modes) {
    for (const Json& trial : mode.value("disputed", Json::array())) {
      lines.push_back(fmt::format("{}, repeat {}{}: {:.2f}, and {:.2f} without the guards",
                                  trial.at("task").get<std::string>(), trial.at("repeat").dump(),
                                  modes.size() > 1 ? ", mode " + mode.at("mode").get<std::string>() : "",
                                  trial.at("score").get<double>(), trial.at("unguarded_score").get<double>()));
    }
  }
  return lines;
}

std::string Method(const Json& comparison) {
  const Json& modes = comparison.at("modes");
  std::string text =
      "In brackets: the 95% confidence interval of the share solved. For the other figures, one trial gives no "
      "interval: use --repeat, or more tasks.";
  if (std::any_of(modes.begin(), modes.end(), [](const Json& mode) { return mode.at("counted") > 1; })) {
    text = fmt::format("In brackets: 95% confidence intervals over {}, where the values differed.{}",
                       UnitsOfIntervals(modes),
                       modes.size() > 1 ? " Differences are paired, on the tasks in common." : "");
  }
  if (HasLabel(modes, kAssistedLabel))
    text += fmt::format("\nA task is {} if a submission's code could have swayed a verdict on it.", kAssistedLabel);
  return text;
}

std::string FormatAmount(const Metric& metric, double amount, bool with_sign) {
  const double size = std::abs(amount);
  const std::string digits = metric.key == std::string_view("micro_usd") ? fmt::format("${:.4f}", size / 1e6)
                                                                         : fmt::format("{:.{}f}", size,
                                                                                       metric.is_share || size < 1 ? 2
                                                                                       : size < 100                ? 1
                                                                                                                   : 0);
  const bool zero = digits.find_first_of("123456789") == std::string::npos;
  return (zero ? "" : amount < 0 ? "-" : with_sign ? "+" : "") + digits;
}

std::string FormatEstimate(const Metric& metric, const Json& estimate, bool with_sign) {
  if (estimate.is_null()) return "-";
  const auto part = [&](const char* key) { return FormatAmount(metric, estimate.at(key), with_sign); };
  return estimate.at("low").is_null() || part("low") == part("high")
             ? part("mean")
             : fmt::format("{} ({} to {})", part("mean"), part("low"), part("high"));
}

}  // namespace proctor
