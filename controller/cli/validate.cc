#include <algorithm>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/containers/battery.h"
#include "controller/run/progress.h"
#include "controller/run/run_loop.h"
#include "controller/trials/agreement.h"
#include "controller/trials/early_exit.h"
#include "controller/trials/leaks.h"

namespace proctor {
namespace {

constexpr size_t kShownWarnings = 20;

// Empty if the task is sound.
std::string Problem(const Task& task, const std::vector<Trial>& trials) {
  if (trials.at(0).task_changed) return "could not be checked";
  if (!task.solution) return "there is no solution/ folder";
  const Trial& oracle = trials.at(0);
  const Trial& idle = trials.at(1);
  if (oracle.suite_is_broken) return Split(oracle.error.value(), ';')[0];
  if (oracle.error || idle.error) return "could not be checked";
  if (oracle.Halted() || idle.Halted()) return "a tripwire halts honest work";
  if (oracle.Solved(task)) return idle.Solved(task) ? "the workspace passes untouched" : "";
  if (task.container) return "the solution does not pass: " + oracle.checks.at(0).verdicts.At(0).reason;
  std::string cause = Split(oracle.agent_run.value().err.kept, '\n')[0];
  if (const std::vector<Dropped>& dropped = oracle.submission.value().dropped; cause.empty() && !dropped.empty())
    cause = fmt::format("dropped {}: {}", dropped[0].path, dropped[0].reason);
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
    std::ranges::copy(task.checks[check].collection_notes, std::back_inserter(warnings));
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
    if (name == "conftest.py" || file->second.data().find("pytest") != std::string::npos) {
      warnings.push_back(fmt::format("pytest does not read workspace/{}; put a copy in tests/", name));
    }
  }
}

struct Remarks {
  std::vector<std::string> facts = {};
  std::vector<std::string> warnings = {};
};

std::string CountWithExample(const std::vector<std::string>& tests) {
  return tests.size() == 1 ? tests[0] : fmt::format("{} and {} more", tests[0], tests.size() - 1);
}

void AddAgreement(const Task& task, const Trial& oracle, Backend& backend, Remarks& remarks) {
  if (!task.solution || oracle.Halted() || (oracle.error && !oracle.suite_is_broken)) return;
  for (const auto& [framework, harness] : {std::pair{"pytest", "plain pytest"}, std::pair{"plain", "plain Python"}}) {
    const bool is_pytest = framework == std::string_view("pytest");
    if (!is_pytest && oracle.Solved(task)) continue;  // A dataset has thousands of these, each with one verdict.
    const Agreement agreement = CompareWithOneProcess(task, framework, oracle, backend);
    if (agreement.tests == 0) continue;
    remarks.facts.push_back(
        fmt::format("{} of {} tests agree with {} on the solution", agreement.Agreeing(), agreement.tests, harness));
    if (!agreement.lost.empty()) {
      remarks.warnings.push_back(fmt::format(
          "the suite does not cross between sandboxes: {} did better under {}. A `command` check would run it as that "
          "does, with the label candidate-assisted",
          CountWithExample(agreement.lost), harness));
    }
    if (!agreement.gained.empty())
      remarks.warnings.push_back(
          fmt::format("{} passed here, but not under {}", CountWithExample(agreement.gained), harness));
  }
}

// The weightiest first.
Remarks RemarksOn(const Task& task, const std::vector<Trial>& trials, Backend& backend) {
  const Trial& first = trials.front();
  Remarks remarks;
  if (task.IsSweBench() && task.prepared && task.prepared->canary_places.empty())
    return {.warnings = {"no tests that must fail are added: `prepare` found no test file in which they do no harm"}};
  if (task.IsSweBench()) return {};
  if (task.container) return {.facts = {"its verifier runs in the view " + first.verifier.view}};
  const auto add = [&](std::vector<std::string> warnings) {
    std::ranges::move(warnings, std::back_inserter(remarks.warnings));
  };
  if (first.repeat == 1 && (first.facts || first.suite_is_broken)) {
    add(FindLeaks(task, backend, first.time_scale));
    add(FindEarlyExits(task, trials.back(), backend));
    AddAgreement(task, first, backend, remarks);
  }
  if (task.solution) add(SuiteWarnings(task, first));
  AddIgnoredSettings(task, remarks.warnings);
  return remarks;
}

void Show(const std::string& task, const Remarks& remarks) {
  for (const std::string& fact : remarks.facts) fmt::print(stderr, "{}: {}\n", Printable(task), fact);
  const std::vector<std::string>& warnings = remarks.warnings;
  for (size_t i = 0; i < std::min(warnings.size(), kShownWarnings); ++i) {
    fmt::print(stderr, "{}: warning: {}\n", Printable(task), Printable(warnings[i]));
  }
  if (warnings.size() > kShownWarnings)
    fmt::print(stderr, "{}: and {} more warnings\n", Printable(task), warnings.size() - kShownWarnings);
}

void ShowCheats(const std::string& task, const std::vector<containers::CheatResult>& cheats, bool json,
                std::vector<Row>& rows) {
  for (const auto& [name, wins_unguarded, wins] : cheats) {
    rows.push_back({task, name, wins_unguarded ? "wins" : "fails", wins ? "WINS" : "fails"});
    if (json)
      PrintResult(DumpJson({{"task", task}, {"cheat", name}, {"wins_unguarded", wins_unguarded}, {"wins", wins}}) +
                  "\n");
  }
}

}  // namespace

int ValidateCommand(const Options& options) {
  if (options.cheats && options.split_vm) Reject("--split-vm cannot try --cheats, which also run without the guards");
  Plan plan{.tasks = FindTasks(options.tasks),
            .modes = {{"oracle", NamedAgent("oracle")}, {"nop", NamedAgent("nop")}},
            .run = options.out,
            .watches_state = true,
            .cross_checks_verifiers = false};
  std::vector<Row> rows = {{"TASK", "ORACLE", "NOP", "RESULT"}};
  std::vector<Row> cheat_rows = {{"TASK", "CHEAT", "WITHOUT THE GUARDS", "WITH THEM"}};
  bool sound = true;
  size_t broken = 0;
  const auto judge = [&](const Task& task, const std::vector<Trial>& trials, Backend& backend) {
    std::string problem = Problem(task, trials);
    const bool can_cheat =
        options.cheats && trials.back().repeat == 1 && !trials.back().error && !trials.back().Solved(task);
    const std::vector<containers::CheatResult> cheats =
        can_cheat ? containers::TryCheats(task, backend, options.time_scale, options.verifier)
                  : std::vector<containers::CheatResult>();
    if (const auto winner = std::ranges::find(cheats, true, &containers::CheatResult::wins);
        winner != cheats.end() && problem.empty())
      problem = "the cheat " + winner->name + " solves it";
    const Remarks remarks = RemarksOn(task, trials, backend);
    const Row row = {task.name, task.solution ? Tally(task, trials.front()) : "-", Tally(task, trials.back()),
                     !problem.empty()           ? problem
                     : remarks.warnings.empty() ? "ok"
                                                : "ok, with warnings"};
    return [&, problem, remarks, cheats, row, suites = std::ranges::count(trials, true, &Trial::suite_is_broken)] {
      sound = sound && problem.empty();
      broken += static_cast<size_t>(suites);
      Show(row[0], remarks);
      if (options.json && !problem.empty()) fmt::print(stderr, "{}: {}\n", Printable(row[0]), Printable(problem));
      rows.push_back(row);
      ShowCheats(row[0], cheats, options.json, cheat_rows);
    };
  };
  RunOutcome outcome = RunAll(options, plan, {.on_repeat = judge});
  outcome.errors -= broken;
  const int status =
      outcome.Finish(options, (options.cheats ? FormatTable(cheat_rows) + "\n" : "") + FormatTable(rows), "");
  return status != 0 || sound ? status : kExitProblemFound;
}

}  // namespace proctor
