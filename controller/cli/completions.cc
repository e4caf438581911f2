// proctor grade --completions, and --predictions
#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/datasets/predictions.h"
#include "controller/evidence/comparison_text.h"
#include "controller/evidence/run_record.h"
#include "controller/run/run_loop.h"

namespace proctor {
namespace {

// Only the tasks that have completions.
Plan PlanCompletions(const Options& options) {
  const bool are_patches = !options.predictions.empty();
  const char* noun = are_patches ? "prediction" : "completion";
  Plan plan{.tasks = {},
            .modes = {{"a", {noun}}},
            .run = RunFolder(options),
            .completions = are_patches ? ReadPredictions(options.predictions) : ReadCompletions(options.completions)};
  std::vector<std::string> names;
  for (const std::filesystem::path& dir : FindTasks(options.tasks)) {
    if (plan.completions.contains(names.emplace_back(TaskName(dir)))) plan.tasks.push_back(dir);
  }
  if (are_patches && !plan.tasks.empty()) {  // Such a file is often for more rows than were imported.
    const size_t others =
        std::erase_if(plan.completions, [&](const auto& item) { return std::ranges::count(names, item.first) == 0; });
    if (others != 0) fmt::print(stderr, "proctor: the predictions for {} other tasks are left out\n", others);
  }
  for (const auto& [name, list] : plan.completions) {
    if (std::ranges::count(names, name) == 0)
      Reject("{}: none of the tasks is named {}", list[0].place, Printable(name));
    for (const size_t k : options.pass_at) {
      if (k > list.size())
        Reject("{}: pass@{} needs that many {}s of each task, and {} has {}", list[0].place, k, noun, name,
               list.size());
    }
  }
  if (plan.tasks.size() < names.size())
    fmt::print(stderr, "proctor: {} of the {} tasks have no {}, and are left out\n", names.size() - plan.tasks.size(),
               names.size(), noun);
  return plan;
}

std::vector<size_t> WantedKs(const Options& options) {
  return options.pass_at.empty() ? std::vector<size_t>{1, 10, 100} : options.pass_at;
}

struct SampleTally {
  size_t correct = 0;
  bool assisted = false;  // In any sample.
};

// `tasks` is not empty.
Json MeanPassAtK(const Json& tasks, const std::vector<size_t>& ks) {
  Json means = Json::object();
  for (const size_t k : ks) {
    double sum = 0;
    for (const Json& task : tasks) sum += PassAtK(task["samples"], task["correct"], k);
    means[std::to_string(k)] = sum / static_cast<double>(tasks.size());
  }
  return means;
}

Json PassAtKRecord(const Options& options, const Plan& plan, std::map<std::string, SampleTally> tallies,
                   size_t errors) {
  Json record = {{"format", 1}, {"source", "host"}, {"errors", errors}};
  std::vector<size_t> ks = WantedKs(options);
  std::map<std::string, Json> by_label;
  for (const auto& [name, list] : plan.completions) {
    std::erase_if(ks, [samples = list.size()](size_t k) { return k > samples; });
    const std::string label(tallies[name].assisted ? kAssistedLabel : kSeparatedLabel);
    record["tasks"][name] = {{"samples", list.size()}, {"correct", tallies[name].correct}, {"grading", label}};
    by_label[label].push_back(record["tasks"][name]);
  }
  record["pass_at_k"] = MeanPassAtK(record["tasks"], ks);
  for (const auto& [label, tasks] : by_label)
    record["by_grading"][label] = {{"tasks", tasks.size()}, {"pass_at_k", MeanPassAtK(tasks, ks)}};
  return record;
}

std::string PassAtKText(const Json& record, const std::string& k) {
  const auto mean = [&](const Json& group) { return fmt::format("{:.4f}", group["pass_at_k"][k].get<double>()); };
  const auto part = [&](std::string_view label) {
    const auto group = record["by_grading"].find(label);
    return group != record["by_grading"].end() ? LabelMean{mean(*group), group->at("tasks")} : LabelMean();
  };
  return fmt::format("pass@{} {}; ", k, MeanByLabel(mean(record), part(kSeparatedLabel), part(kAssistedLabel)));
}

}  // namespace

int GradeCompletionsCommand(const Options& options) {
  Plan plan = PlanCompletions(options);
  std::map<std::string, SampleTally> tallies;
  Json record;
  plan.conclude = [&](size_t errors) {
    return std::map<std::string, Json>{{kPassAtKFile, record = PassAtKRecord(options, plan, tallies, errors)}};
  };
  const auto count = [&](const Json& result) {
    SampleTally& tally = tallies[result["task"]];
    tally.correct += result["figures"]["solved"].get<size_t>();
    tally.assisted = tally.assisted || result["grading"] == kAssistedLabel;
  };
  const RunOutcome outcome = RunAll(options, plan, {.on_result = count});
  std::vector<Row> rows = {{"TASK", "SAMPLES", "CORRECT", "GRADING"}};
  for (const std::filesystem::path& dir : plan.tasks) {
    const Json& task = record["tasks"][TaskName(dir)];
    rows.push_back({TaskName(dir), task["samples"].dump(), task["correct"].dump(), task["grading"]});
  }
  if (!record["by_grading"].contains(std::string(kAssistedLabel))) {  // Then no figure needs a label.
    for (Row& row : rows) row.pop_back();
  }
  std::string summary;
  for (const size_t k : WantedKs(options)) {
    if (record["pass_at_k"].contains(std::to_string(k))) summary += PassAtKText(record, std::to_string(k));
  }
  summary += fmt::format("tasks {}; errors {}. Evidence: {}\n", plan.tasks.size(), outcome.errors,
                         Printable(plan.run.native()));
  return outcome.Finish(options, FormatTable(rows) + "\n", summary);
}

}  // namespace proctor
