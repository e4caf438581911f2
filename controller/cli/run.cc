// proctor run, and proctor grade --submission
#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/progress.h"
#include "controller/cli/run_loop.h"
#include "controller/cli/table.h"
#include "controller/evidence/records.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

std::string ViolationNames(const Json& violations) {
  std::vector<std::string> names;
  for (const Json& violation : violations) {
    names.push_back(violation.value(NameKey(violation.at("kind")), violation.value("field", "")));
  }
  return names.empty() ? "-" : Printable(Join(names, ","), 200);
}

int Score(const Options& options, std::vector<fs::path> tasks, Agent agent) {
  const bool needs_solution = agent.sees_solution;
  const bool uses_model = agent.may_use_model && options.model.wanted();
  Plan plan{std::move(tasks), {{"a", std::move(agent)}}, RunFolder(options), needs_solution, uses_model};
  int64_t micro_usd = 0;
  std::vector<Row> rows = {{"TASK", "REPEAT", "STATUS", "AGENT END", "PASSED", "SCORE", "VIOLATIONS"}};
  double sum = 0;
  size_t solved = 0;
  size_t counted = 0;
  const size_t errors =
      RunAll(options, plan, [&](const Task& task, const std::vector<Trial>& trials, Backend& /*backend*/) {
        const Trial& trial = trials.at(0);
        const Json line = ResultLine(task, trial);
        const double score = trial.error ? 0 : line["score"].get<double>();
        sum += score;
        micro_usd += line["micro_usd"].get<int64_t>();
        counted +=
            trial.facts ? 1U : 0U;  // Once its machine is up, an error may be the agent's doing, and counts as 0.
        solved += trial.Solved(task) ? 1U : 0U;
        rows.push_back({task.name, std::to_string(trial.repeat), line["status"],
                        line["agent_end"].is_null() ? "-" : line["agent_end"], trial.error ? "-" : Tally(task, trial),
                        trial.error ? "-" : fmt::format("{:.2f}", score), ViolationNames(line["violations"])});
      });
  const std::string summary =
      fmt::format("Solved {} of {}; mean score {}; errors {}{}. Evidence: {}\n", solved, counted,
                  counted != 0 ? fmt::format("{:.3f}", sum / static_cast<double>(counted)) : "-", errors,
                  uses_model ? "; cost " + Dollars(micro_usd) : "", Printable(plan.run.native()));
  options.json ? fmt::print(stderr, "{}", summary) : PrintResult(FormatTable(rows) + "\n" + summary);
  return errors != 0 ? kExitFault : 0;
}

}  // namespace

int RunCommand(const Options& options) {
  Agent agent = NamedAgent(options.agent);
  if (agent.built_in && !options.model.wanted()) Reject("the agent '{}' needs --model", agent.name);
  if (!options.agent_dir.empty() && !agent.name.starts_with("cmd:")) Reject("--agent-dir needs --agent-cmd");
  return Score(options, FindTasks(options.tasks), std::move(agent));
}

int GradeCommand(const Options& options) {
  return Score(options, FindTasks(options.tasks), SubmissionFolder(options.submission));
}

}  // namespace proctor
