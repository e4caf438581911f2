#include "controller/evidence/comparison.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr double kNormalQuantile = 1.959963984540054;

using ByRepeat = std::map<int64_t, double>;
using ByTask = std::map<std::string, ByRepeat>;

double Mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Repeats of one task are alike, so each task counts once, by its mean. With a single task there are only its repeats.
std::vector<double> Units(const ByTask& values) {
  std::vector<double> means;
  for (const auto& [task, by_repeat] : values) {
    std::vector<double> repeats;
    for (const auto& entry : by_repeat) repeats.push_back(entry.second);
    if (values.size() == 1) return repeats;
    means.push_back(Mean(repeats));
  }
  return means;
}

Json StudentEstimate(const std::vector<double>& units, double least, double most) {
  if (units.empty()) return nullptr;
  const double mean = Mean(units);
  Json estimate = {{"mean", mean}, {"low", nullptr}, {"high", nullptr}, {"n", units.size()}};
  if (units.size() == 1) return estimate;
  const auto n = static_cast<double>(units.size());
  double squares = 0;
  for (const double unit : units) squares += (unit - mean) * (unit - mean);
  const double half = boost::math::quantile(boost::math::students_t(n - 1), 0.975) * std::sqrt(squares / (n - 1) / n);
  estimate.update({{"low", std::max(mean - half, least)}, {"high", std::min(mean + half, most)}});
  return estimate;
}

// Unlike Student's, it does not claim certainty after three successes out of three.
Json WilsonEstimate(const std::vector<double>& units) {
  if (units.empty()) return nullptr;
  const double share = Mean(units);
  const double spread = kNormalQuantile * kNormalQuantile / static_cast<double>(units.size());
  const double middle = (share + spread / 2) / (1 + spread);
  const double half = std::sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
  return {{"mean", share},
          {"low", std::max(middle - half, 0.0)},
          {"high", std::min(middle + half, 1.0)},
          {"n", units.size()}};
}

// Over the trials that both have.
ByTask Differences(const ByTask& values, const ByTask& baseline) {
  ByTask differences;
  for (const auto& [task, by_repeat] : values) {
    for (const auto& [repeat, value] : by_repeat) {
      if (baseline.contains(task) && baseline.at(task).contains(repeat))
        differences[task][repeat] = value - baseline.at(task).at(repeat);
    }
  }
  return differences;
}

void Count(const Json& trial, Json& mode) {
  const auto add = [&](const char* key, int64_t amount) { mode[key] = mode.value(key, int64_t{0}) + amount; };
  add("trials", 1);
  add("counted", trial.at("figures").at("counted") == true ? 1 : 0);
  add("errors", trial.at("status") == "error" ? 1 : 0);
  add("halted", trial.at("status") == "halted" ? 1 : 0);
  add("micro_usd", trial["figures"].at("micro_usd"));
}

}  // namespace

void Comparison::Add(const Json& trial) {
  auto mode = std::ranges::find_if(modes_, [&](const Mode& known) { return known.counts["mode"] == trial.at("mode"); });
  if (mode == modes_.end()) mode = modes_.insert(mode, {Json{{"mode", trial.at("mode")}}});
  Count(trial, mode->counts);
  if (trial["figures"]["counted"] != true) return;
  Figures& figures = mode->counted[trial.at("task")][trial.at("repeat")];
  for (size_t i = 0; i < kMetrics.size(); ++i) figures.at(i) = trial["figures"].at(kMetrics.at(i).key);
}

Json Comparison::Result() const {
  Json modes = Json::array();
  for (const Mode& mode : modes_) modes.push_back(mode.counts);
  for (size_t column = 0; column < kMetrics.size(); ++column) {
    const Metric& metric = kMetrics.at(column);
    const double most = metric.is_share ? 1 : HUGE_VAL;
    ByTask baseline;
    for (size_t i = 0; i < modes_.size(); ++i) {
      Json& mode = modes[i];
      ByTask values;
      for (const auto& [task, by_repeat] : modes_[i].counted) {
        for (const auto& [repeat, figures] : by_repeat) values[task][repeat] = figures.at(column);
      }
      mode["tasks"] = values.size();
      mode["means"][metric.key] = metric.key == std::string_view("solved") ? WilsonEstimate(Units(values))
                                                                           : StudentEstimate(Units(values), 0, most);
      if (i == 0) baseline = values;
      if (i != 0) mode["differences"][metric.key] = StudentEstimate(Units(Differences(values, baseline)), -most, most);
    }
  }
  return {{"format", 1}, {"source", "host"}, {"confidence", 0.95}, {"modes", std::move(modes)}};
}

Json Compare(const std::vector<Json>& trials) {
  Comparison comparison;
  for (const Json& trial : trials) comparison.Add(trial);
  return comparison.Result();
}

std::string Method(const Json& comparison) {
  const Json& baseline = comparison.at("modes").at(0);
  if (baseline.at("counted") <= 1) return "One trial gives no interval: use --repeat, or more tasks.";
  return fmt::format("In brackets: 95% confidence intervals over {}, where the values differed.{}",
                     baseline.at("tasks") == 1 ? "the repeats of one task"
                                               : baseline["tasks"].dump() + " tasks, each by the mean of its repeats",
                     comparison["modes"].size() > 1 ? " Differences are paired." : "");
}

std::vector<Metric> MetricsWorthShowing(const Json& comparison) {
  std::vector<Metric> metrics;
  for (const Metric& metric : kMetrics) {
    bool shown = metric.is_share;
    for (const Json& mode : comparison.at("modes")) {
      const Json& estimate = mode.at("means").at(metric.key);
      shown = shown || (!estimate.is_null() && estimate.at("mean") != 0);
    }
    if (shown) metrics.push_back(metric);
  }
  return metrics;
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
