#include "controller/evidence/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "controller/evidence/intervals.h"

namespace proctor {
namespace {

constexpr size_t kScoreIndex = 0;
constexpr size_t kUnguardedIndex = kMetrics.size();
static_assert(kMetrics[kScoreIndex].key == std::string_view("score"));

// One metric of one task: the value of each repeat.
struct TaskValues {
  std::vector<double> own;
  std::vector<double> baseline;
};

std::vector<double> ValuesOf(const auto& sample, size_t metric) {
  std::vector<double> values;
  values.reserve(sample.size());
  for (const auto* figures : sample) values.push_back(figures->at(metric));
  return values;
}

// Repeats of one task are alike, so each task counts once, by its mean, however many repeats it has.
std::vector<double> TaskMeans(const std::vector<TaskValues>& tasks) {
  std::vector<double> means;
  means.reserve(tasks.size());
  for (const TaskValues& task : tasks)
    means.push_back(MeanOf(task.own) - (task.baseline.empty() ? 0 : MeanOf(task.baseline)));
  return means;
}

double Most(const Metric& metric) { return metric.is_share ? 1 : HUGE_VAL; }

// With a single task there are only its repeats to go by.
Json MeanEstimate(const Metric& metric, const std::vector<TaskValues>& tasks, bool single_task) {
  const std::vector<double> units = single_task && !tasks.empty() ? tasks[0].own : TaskMeans(tasks);
  return metric.key == std::string_view("solved") ? WilsonEstimate(units) : StudentEstimate(units, 0, Most(metric));
}

Json DifferenceEstimate(const Metric& metric, const std::vector<TaskValues>& tasks, bool single_task, bool same_run) {
  const double most = Most(metric);
  if (!single_task || tasks.empty()) return StudentEstimate(TaskMeans(tasks), -most, most);
  const TaskValues& task = tasks[0];
  if (!same_run) return WelchEstimate(task.own, task.baseline, -most, most);
  std::vector<double> differences(task.own.size());
  std::ranges::transform(task.own, task.baseline, differences.begin(), std::minus());
  return StudentEstimate(differences, -most, most);
}

}  // namespace

size_t Comparison::Add(const Json& trial, size_t run, const std::string& task_sha256) {
  const std::string label = trial.at("mode");
  const std::string name = trial.at("task");
  auto mode = std::ranges::find_if(modes_, [&](const Mode& known) { return known.run == run && known.label == label; });
  if (mode == modes_.end()) mode = modes_.insert(mode, {run, label});
  const bool assisted = trial.value("grading", "") == kAssistedLabel;
  if (assisted) assisted_.emplace(name, task_sha256);
  all_labelled_ = all_labelled_ && trial.contains("grading");
  const bool cross_checked = trial.contains(kUnguardedScore.key);
  cross_checked_ = cross_checked_ || cross_checked;
  const Json& given = trial.at("figures");
  const int64_t repeat = trial.at("repeat");
  TaskTrials& task = mode->tasks[name];
  task.sha256 = task_sha256;
  task.all[repeat] = {trial.at("status") == "error",    trial["status"] == "halted", assisted, cross_checked,
                      trial.contains("earlier_errors"), given.at("micro_usd")};
  task.counted.erase(repeat);
  if (given.at("counted") == true) {
    Figures& figures = task.counted[repeat];
    for (size_t i = 0; i < kMetrics.size(); ++i) figures.at(i) = given.at(kMetrics.at(i).key);
    figures[kUnguardedIndex] = trial.value(kUnguardedScore.key, figures[kScoreIndex]);
  }
  return static_cast<size_t>(mode - modes_.begin());
}

Json Comparison::CountsOf(const Mode& mode) {
  std::map<std::string, int64_t> sums;
  for (const auto& [name, task] : mode.tasks) {
    sums["trials"] += std::ssize(task.all);
    sums["counted"] += std::ssize(task.counted);
    for (const auto& [repeat, trial] : task.all) {
      sums["errors"] += trial.error ? 1 : 0;
      sums["halted"] += trial.halted ? 1 : 0;
      sums["assisted"] += trial.assisted ? 1 : 0;
      sums["micro_usd"] += trial.micro_usd;
      if (trial.cross_checked) ++sums["cross_checked"];
      if (trial.retried) ++sums["retried"];
    }
  }
  Json counts = sums;
  counts["mode"] = mode.label;
  return counts;
}

Json Comparison::Disputes(const Mode& mode) {
  Json disputes = Json::array();
  for (const auto& [name, task] : mode.tasks) {
    for (const auto& [repeat, figures] : task.counted) {
      if (figures[kUnguardedIndex] <= figures[kScoreIndex]) continue;
      disputes.push_back({{"task", name},
                          {"repeat", repeat},
                          {"score", figures[kScoreIndex]},
                          {kUnguardedScore.key, figures[kUnguardedIndex]}});
    }
  }
  return disputes;
}

bool Comparison::IsAssisted(const std::string& task, const std::string& task_sha256) const {
  return assisted_.contains({task, task_sha256});
}

std::vector<Comparison::TaskSamples> Comparison::SamplesOf(const Mode& mode) const {
  std::vector<TaskSamples> all;
  for (const auto& [name, task] : mode.tasks) {
    TaskSamples samples{name, IsAssisted(name, task.sha256)};
    for (const auto& entry : task.counted) samples.own.push_back(&entry.second);
    if (!samples.own.empty()) all.push_back(std::move(samples));
  }
  return all;
}

// The modes of one run take turns, so they are paired by repeat. Between runs a repeat's number means nothing, and
// every repeat counts.
std::vector<Comparison::TaskSamples> Comparison::Pair(const Mode& mode, Pairing& left_out) const {
  const Mode& baseline = modes_.at(0);
  const auto take = [&](const TaskTrials& task, const TaskTrials& other) {
    Sample sample;
    for (const auto& [repeat, figures] : task.counted) {
      if (mode.run != baseline.run || other.counted.contains(repeat)) sample.push_back(&figures);
    }
    return sample;
  };
  std::vector<TaskSamples> pairs;
  for (const auto& entry : baseline.tasks) {
    if (!mode.tasks.contains(entry.first)) left_out.only_in_baseline.push_back(entry.first);
  }
  for (const auto& [name, task] : mode.tasks) {
    const auto other = baseline.tasks.find(name);
    if (other == baseline.tasks.end() || other->second.sha256 != task.sha256) {
      (other == baseline.tasks.end() ? left_out.only_in_mode : left_out.changed).push_back(name);
      continue;
    }
    TaskSamples pair{name, IsAssisted(name, task.sha256), take(task, other->second), take(other->second, task)};
    if (pair.own.empty() || pair.baseline.empty()) {
      left_out.uncounted.push_back(name);
    } else {
      pairs.push_back(std::move(pair));
    }
  }
  return pairs;
}

Pairing Comparison::PairingOf(size_t mode) const {
  Pairing pairing;
  for (const TaskSamples& pair : Pair(modes_.at(mode), pairing)) {
    pairing.paired.push_back({pair.name, MeanOf(ValuesOf(pair.own, kScoreIndex)),
                              MeanOf(ValuesOf(pair.baseline, kScoreIndex)), pair.assisted});
  }
  return pairing;
}

Json Comparison::Estimates(size_t mode, std::optional<bool> assisted) const {
  const auto values = [&](const std::vector<TaskSamples>& all, size_t metric) {
    std::vector<TaskValues> tasks;
    for (const TaskSamples& task : all) {
      if (assisted.value_or(task.assisted) == task.assisted)
        tasks.push_back({ValuesOf(task.own, metric), ValuesOf(task.baseline, metric)});
    }
    return tasks;
  };
  Pairing left_out;
  const std::vector<TaskSamples> own = SamplesOf(modes_.at(mode));
  const std::vector<TaskSamples> pairs = mode == 0 ? std::vector<TaskSamples>() : Pair(modes_[mode], left_out);
  const bool same_run = modes_[mode].run == modes_[0].run;
  Json estimates = {{"tasks", values(own, kScoreIndex).size()}};
  for (size_t i = 0; i < kMetrics.size() + (cross_checked_ ? 1 : 0); ++i) {
    const Metric& metric = i == kUnguardedIndex ? kUnguardedScore : kMetrics.at(i);
    estimates["means"][metric.key] = MeanEstimate(metric, values(own, i), own.size() == 1);
    if (mode != 0)
      estimates["differences"][metric.key] = DifferenceEstimate(metric, values(pairs, i), pairs.size() == 1, same_run);
  }
  return estimates;
}

Json Comparison::Result() const {
  Json modes = Json::array();
  for (size_t i = 0; i < modes_.size(); ++i) {
    Json& mode = modes.emplace_back(CountsOf(modes_[i]));
    if (cross_checked_) mode["disputed"] = Disputes(modes_[i]);
    mode.update(Estimates(i, std::nullopt));
    if (!all_labelled_) {
      mode.erase("assisted");
      continue;
    }
    mode["by_grading"] = Json::object();
    for (const bool assisted : {false, true}) {
      Json estimates = Estimates(i, assisted);
      if (estimates["tasks"] != 0)
        mode["by_grading"][std::string(assisted ? kAssistedLabel : kSeparatedLabel)] = std::move(estimates);
    }
  }
  return {{"format", 1}, {"source", "host"}, {"confidence", 0.95}, {"modes", std::move(modes)}};
}

}  // namespace proctor
