#include "controller/report/pair_notes.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/evidence/comparison_text.h"
#include "controller/report/trial_terms.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

constexpr size_t kShownValues = 4;
// Equal means of unequal numbers of repeats can differ in their last bits.
constexpr double kSameScore = 1e-9;

std::string TaskCount(size_t count) { return fmt::format("{} task{}", count, count == 1 ? "" : "s"); }

std::string OutcomeOfPair(const std::vector<Pairing::Task>& tasks, const Json& difference, bool same_run) {
  if (tasks.empty()) return "No task can be paired, so there is no difference to give.";
  const Metric& score = kMetrics[0];
  const auto mean = [&](double Pairing::Task::*member) {
    double sum = 0;
    for (const Pairing::Task& task : tasks) sum += task.*member;
    return FormatAmount(score, sum / static_cast<double>(tasks.size()));
  };
  const auto leads = [&](int sign) {
    return std::ranges::count_if(
        tasks, [&](const auto& task) { return sign * (task.score - task.baseline_score) > kSameScore; });
  };
  const auto assisted = std::ranges::count(tasks, true, &Pairing::Task::assisted);
  std::string text = fmt::format("Score{}, on {} in common: {} against {}, a difference of {}.",
                                 GradingSuffix(assisted != 0, assisted != std::ssize(tasks)), TaskCount(tasks.size()),
                                 mean(&Pairing::Task::score), mean(&Pairing::Task::baseline_score),
                                 FormatEstimate(score, difference, true));
  if (tasks.size() > 1) {
    return fmt::format("{} It is higher on {}, lower on {} and the same on {}.", text, leads(1), leads(-1),
                       std::ssize(tasks) - leads(1) - leads(-1));
  }
  if (difference.at("low").is_null()) return text;
  return fmt::format("{} The intervals are about that task alone{}.", text,
                     same_run ? "" : ", and take the repeats of the two runs as independent");
}

std::vector<PairNotes::LeftOut> LeftOutOfPair(const Pairing& pairing, const ReportColumn& column,
                                              const ReportColumn& baseline) {
  std::vector<PairNotes::LeftOut> groups;
  const auto add = [&](const std::string& why, std::vector<std::string> tasks) {
    if (tasks.empty()) return;
    std::ranges::sort(tasks, {}, [](const std::string& name) { return NaturalKey(name); });
    groups.push_back({fmt::format("Left out, {} {}", TaskCount(tasks.size()), why), std::move(tasks)});
  };
  add("with different content", pairing.changed);
  add("missing from " + column.name, pairing.only_in_baseline);
  add("missing from " + baseline.name, pairing.only_in_mode);
  add("whose machine did not start for both", pairing.uncounted);
  return groups;
}

// The repeats of a task share their terms, but one with an error may have ended before it had them all.
std::map<std::string, std::string> TermsOfTask(const ReportColumn& column, const std::string& task) {
  const std::vector<const StoredTrial*>& trials = column.tasks.at(task);
  const auto whole =
      std::ranges::find_if(trials, [](const StoredTrial* trial) { return trial->summary.at("status") != "error"; });
  return TrialTerms(whole == trials.end() ? *trials.at(0) : **whole);
}

std::string SomeValues(const std::set<std::string>& values) {
  std::vector<std::string> shown(values.begin(), values.end());
  if (shown.size() > kShownValues) {
    shown.resize(kShownValues);
    shown.back() = "others";
  }
  return Join(shown, " or ");
}

// Task by task, because a task may set its own limits and policies.
std::vector<std::string> OtherTerms(const Pairing& pairing, const ReportColumn& column, const ReportColumn& baseline) {
  struct Change {
    std::set<std::string> values;
    std::set<std::string> baseline_values;
    size_t tasks = 0;
  };
  std::map<std::string, Change> changes;
  for (const Pairing::Task& task : pairing.paired) {
    const std::map<std::string, std::string> before = TermsOfTask(baseline, task.name);
    for (const auto& [title, value] : TermsOfTask(column, task.name)) {
      if (!before.contains(title) || before.at(title) == value) continue;
      Change& change = changes[title];
      change.values.insert(value);
      change.baseline_values.insert(before.at(title));
      ++change.tasks;
    }
  }
  std::vector<std::string> lines;
  lines.reserve(changes.size());
  for (const auto& [title, change] : changes) {
    lines.push_back(fmt::format("{} differs{}: {} against {}.", title,
                                change.tasks == pairing.paired.size() ? "" : " on " + TaskCount(change.tasks),
                                SomeValues(change.values), SomeValues(change.baseline_values)));
  }
  return lines;
}

}  // namespace

std::vector<PairNotes> NotesOnPairs(const SideBySide& sides) {
  const ReportColumn& baseline = sides.columns.at(0);
  std::vector<PairNotes> notes;
  for (size_t i = 1; i < sides.columns.size(); ++i) {
    const ReportColumn& column = sides.columns[i];
    const Pairing pairing = sides.comparison.PairingOf(i);
    const Json& difference = sides.result.at("modes").at(i).at("differences").at("score");
    notes.push_back({fmt::format("{} against {}", column.name, baseline.name),
                     OutcomeOfPair(pairing.paired, difference, column.run == baseline.run),
                     LeftOutOfPair(pairing, column, baseline), OtherTerms(pairing, column, baseline)});
  }
  return notes;
}

}  // namespace proctor
