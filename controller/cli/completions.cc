// proctor grade --completions
#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/run_loop.h"
#include "controller/cli/table.h"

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

}  // namespace

int GradeCompletionsCommand(const Options& options) {
  Plan plan = PlanCompletions(options);
  std::map<std::string, size_t> correct;
  const size_t errors =
      RunAll(options, plan, [&](const Task& task, const std::vector<Trial>& trials, Backend& /*backend*/) {
        correct[task.name] += trials.at(0).Solved(task) ? 1U : 0U;
      });

  Json record = {{"format", 1}, {"source", "host"}, {"errors", errors}, {"pass_at_k", Json::object()}};
  std::vector<Row> rows = {{"TASK", "SAMPLES", "CORRECT"}};
  size_t fewest = kMaxCompletions;
  for (const std::filesystem::path& dir : plan.tasks) {
    const std::string name = TaskName(dir);
    const size_t samples = plan.completions.at(name).size();
    fewest = std::min(fewest, samples);
    record["tasks"][name] = {{"samples", samples}, {"correct", correct[name]}};
    rows.push_back({name, std::to_string(samples), std::to_string(correct[name])});
  }
  std::string summary;
  for (const size_t k : options.pass_at.empty() ? std::vector<size_t>{1, 10, 100} : options.pass_at) {
    if (k > fewest) continue;
    double sum = 0;
    for (const auto& [name, list] : plan.completions) sum += PassAtK(list.size(), correct[name], k);
    const double mean = sum / static_cast<double>(plan.tasks.size());
    record["pass_at_k"][std::to_string(k)] = mean;
    summary += fmt::format("pass@{} {:.4f}; ", k, mean);
  }
  const std::filesystem::path file = plan.run / "pass-at-k.json";
  WriteAll(Open(file, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), DumpJson(record, 1) + "\n", file.native());
  summary +=
      fmt::format("tasks {}; errors {}. Evidence: {}\n", plan.tasks.size(), errors, Printable(plan.run.native()));
  options.json ? fmt::print(stderr, "{}", summary) : PrintResult(FormatTable(rows) + "\n" + summary);
  return errors != 0 ? kExitFault : 0;
}

}  // namespace proctor
