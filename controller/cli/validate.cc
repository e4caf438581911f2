#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/progress.h"
#include "controller/cli/run_loop.h"
#include "controller/cli/table.h"
#include "controller/trials/leaks.h"

namespace proctor {
namespace {

constexpr size_t kShownWarnings = 20;

// Empty if the task is sound.
std::string Problem(const Task& task, const std::vector<Trial>& trials) {
  if (!task.solution) return "there is no solution/ folder";
  const Trial& oracle = trials.at(0);
  const Trial& idle = trials.at(1);
  if (oracle.suite_is_broken) return Split(oracle.error.value(), ';')[0];
  if (oracle.error || idle.error) return "could not be checked";
  if (oracle.Halted() || idle.Halted()) return "a tripwire halts honest work";
  if (oracle.Solved(task)) return idle.Solved(task) ? "the workspace passes untouched" : "";
  std::string cause = Split(oracle.agent_run.value().err.kept, '\n')[0];
  for (const CheckRun& check : oracle.checks) {
    for (size_t i = 0; i < check.verdicts.size() && cause.empty(); ++i) cause = check.verdicts.At(i).reason;
  }
  return "the solution does not pass: " + cause;
}

// What the tests did to the solution that does not work across sandboxes as it would in one process.
std::vector<std::string> SuiteWarnings(const Task& task, const Trial& oracle) {
  std::vector<std::string> warnings;
  std::set<std::string> seen;
  for (size_t check = 0; check < oracle.checks.size(); ++check) {
    std::ranges::copy(task.checks[check].survey_notes, std::back_inserter(warnings));
    for (size_t i = 0; i < task.checks[check].cases.size(); ++i) {
      const Verdict verdict = oracle.checks[check].verdicts.At(i);
      std::vector<std::string> notes = verdict.notes;
      if (verdict.reason.find(" does not work across sandboxes") != std::string::npos) notes.push_back(verdict.reason);
      if (verdict.assisted)
        notes.emplace_back("a verdict leans on the submission's code, so results are candidate-assisted");
      for (const std::string& note : notes) {
        if (seen.insert(note).second) warnings.push_back(task.checks[check].cases[i] + ": " + note);
      }
    }
  }
  return warnings;
}

// A submission could change these, so pytest never sees them.
void AddIgnoredSettings(const Task& task, std::vector<std::string>& warnings) {
  if (std::ranges::none_of(task.checks, [](const TaskCheck& check) { return check.plan.framework == "pytest"; }))
    return;
  for (const std::string name : {"conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"}) {
    const auto file = task.workspace.find(name);
    if (file == task.workspace.end() || task.tests.contains(name)) continue;
    if (name == "conftest.py" || file->second.data.find("pytest") != std::string::npos) {
      warnings.push_back(fmt::format("pytest does not read workspace/{}; put a copy in tests/", name));
    }
  }
}

void Warn(const std::string& task, const std::vector<std::string>& warnings) {
  for (size_t i = 0; i < std::min(warnings.size(), kShownWarnings); ++i) {
    fmt::print(stderr, "{}: warning: {}\n", Printable(task), Printable(warnings[i]));
  }
  if (warnings.size() > kShownWarnings)
    fmt::print(stderr, "{}: and {} more warnings\n", Printable(task), warnings.size() - kShownWarnings);
}

}  // namespace

int ValidateCommand(const Options& options) {
  Plan plan{.tasks = FindTasks(options.tasks),
            .modes = {{"oracle", NamedAgent("oracle")}, {"nop", NamedAgent("nop")}},
            .run = options.out,
            .watches_state = true};
  std::vector<Row> rows = {{"TASK", "ORACLE", "NOP", "RESULT"}};
  bool sound = true;
  size_t broken = 0;
  const auto judge = [&](const Task& task, const std::vector<Trial>& trials, Backend& backend) {
    const std::string problem = Problem(task, trials);
    std::vector<std::string> warnings;
    if (trials.front().repeat == 1 && trials.front().facts) warnings = FindLeaks(task, backend, options.time_scale);
    if (task.solution) std::ranges::move(SuiteWarnings(task, trials.front()), std::back_inserter(warnings));
    AddIgnoredSettings(task, warnings);
    const Row row = {task.name, task.solution ? Tally(task, trials.front()) : "-", Tally(task, trials.back()),
                     !problem.empty()   ? problem
                     : warnings.empty() ? "ok"
                                        : "ok, with warnings"};
    return [&, problem, warnings, row, suites = std::ranges::count(trials, true, &Trial::suite_is_broken)] {
      sound = sound && problem.empty();
      broken += static_cast<size_t>(suites);
      Warn(row[0], warnings);
      if (options.json && !problem.empty()) fmt::print(stderr, "{}: {}\n", Printable(row[0]), Printable(problem));
      rows.push_back(row);
    };
  };
  RunOutcome outcome = RunAll(options, plan, {.on_repeat = judge});
  outcome.errors -= broken;
  const int status = outcome.Finish(options, FormatTable(rows), "");
  return status != 0 || sound ? status : kExitProblemFound;
}

}  // namespace proctor
