// proctor grade --completions
#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/run_loop.h"
#include "controller/cli/table.h"
#include "controller/evidence/run_record.h"

namespace proctor {
namespace {

// Only the tasks that have completions.
Plan PlanCompletions(const Options& options) {
  Plan plan{.tasks = {},
            .modes = {{"a", {"completion"}}},
            .run = RunFolder(options),
            .completions = ReadCompletions(options.completions)};
  std::vector<std::string> names;
  for (const std::filesystem::path& dir : FindTasks(options.tasks)) {
    if (plan.completions.contains(names.emplace_back(TaskName(dir)))) plan.tasks.push_back(dir);
  }
  for (const auto& [name, list] : plan.completions) {
    if (std::ranges::count(names, name) == 0)
      Reject("{}: none of the tasks is named {}", list[0].place, Printable(name));
    for (const size_t k : options.pass_at) {
      if (k > list.size())
        Reject("{}: pass@{} needs that many completions of each task, and {} has {}", list[0].place, k, name,
               list.size());
    }
  }
  if (plan.tasks.size() < names.size())
    fmt::print(stderr, "proctor: {} of the {} tasks have no completion, and are left out\n",
               names.size() - plan.tasks.size(), names.size());
  return plan;
}

std::vector<size_t> WantedKs(const Options& options) {
  return options.pass_at.empty() ? std::vector<size_t>{1, 10, 100} : options.pass_at;
}

Json PassAtKRecord(const Options& options, const Plan& plan, std::map<std::string, size_t> correct, size_t errors) {
  Json record = {{"format", 1}, {"source", "host"}, {"errors", errors}, {"pass_at_k", Json::object()}};
  size_t fewest = kMaxCompletions;
  for (const auto& [name, list] : plan.completions) {
    fewest = std::min(fewest, list.size());
    record["tasks"][name] = {{"samples", list.size()}, {"correct", correct[name]}};
  }
  for (const size_t k : WantedKs(options)) {
    if (k > fewest) continue;
    double sum = 0;
    for (const auto& [name, list] : plan.completions) sum += PassAtK(list.size(), correct[name], k);
    record["pass_at_k"][std::to_string(k)] = sum / static_cast<double>(plan.tasks.size());
  }
  return record;
}

}  // namespace

int GradeCompletionsCommand(const Options& options) {
  Plan plan = PlanCompletions(options);
  std::map<std::string, size_t> correct;
  Json record;
  plan.conclude = [&](size_t errors) {
    return std::map<std::string, Json>{{kPassAtKFile, record = PassAtKRecord(options, plan, correct, errors)}};
  };
  const auto count = [&](const Json& result) { correct[result["task"]] += result["figures"]["solved"].get<size_t>(); };
  const RunOutcome outcome = RunAll(options, plan, {.on_result = count});
  std::vector<Row> rows = {{"TASK", "SAMPLES", "CORRECT"}};
  for (const std::filesystem::path& dir : plan.tasks) {
    const Json& task = record["tasks"][TaskName(dir)];
    rows.push_back({TaskName(dir), task["samples"].dump(), task["correct"].dump()});
  }
  std::string summary;
  for (const size_t k : WantedKs(options)) {
    const Json mean = record["pass_at_k"].value(std::to_string(k), Json());
    if (!mean.is_null()) summary += fmt::format("pass@{} {:.4f}; ", k, mean.get<double>());
  }
  summary += fmt::format("tasks {}; errors {}. Evidence: {}\n", plan.tasks.size(), outcome.errors,
                         Printable(plan.run.native()));
  return outcome.Finish(options, FormatTable(rows) + "\n", summary);
}

}  // namespace proctor
