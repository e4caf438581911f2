// run, grade and validate: the same loop over tasks, with different agents and different summaries.
#include <functional>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/table.h"
#include "controller/evidence/folder.h"
#include "controller/evidence/records.h"
#include "controller/trials/exposure.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFailedStarts = 3;
constexpr size_t kShownNotes = 3;

struct Mode {
  std::string label;
  Agent agent;
};

struct Plan {
  std::vector<fs::path> tasks;
  std::vector<Mode> modes;
  fs::path run;  // Empty: keep no evidence.
  bool needs_solution = false;
};

fs::path RunFolder(const Options& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

fs::path EvidenceDir(const Plan& plan, const Task& task, int64_t repeat) {
  return plan.run / task.name / std::to_string(repeat);
}

void CheckRunFolder(const Plan& plan, const Task& task, int64_t repeats) {
  RefuseRunFolderInTask(plan.run, task);
  for (int64_t repeat = 1; repeat <= repeats; ++repeat) {
    const fs::path dir = EvidenceDir(plan, task, repeat);
    std::error_code unreadable;
    if (fs::exists(dir, unreadable)) Reject("{}: already holds evidence; choose another --out", dir.native());
  }
}

// Reads every task before anything starts, so that bad input costs no VM and no trial. The tasks are not kept: a
// thousand workspaces need not fit in memory.
void Prepare(const Options& options, const Plan& plan, Backend& backend) {
  std::vector<Needs> needs;
  std::set<fs::path> binds;
  for (const fs::path& dir : plan.tasks) {
    ThrowIfInterrupted();
    const Task task = LoadTask(dir, options.trust_task_policy);
    if (plan.needs_solution && !task.solution) Reject("{}: the oracle needs a solution/ folder", dir.native());
    if (!options.submission.empty()) RefuseSecretsInSubmission(options.submission, plan.run, task);
    if (!plan.run.empty()) CheckRunFolder(plan, task, options.repeat);
    for (const fs::path& source : BindSources(task)) binds.insert(source);
    needs.push_back(NeedsOf(task));
  }
  if (backend.is_local()) {
    const std::vector<fs::path> sources(binds.begin(), binds.end());
    for (const fs::path& dir : plan.tasks) {
      for (const char* hidden : {"tests", "solution"}) RefuseBindsThatReach(dir / hidden, sources);
    }
    if (!plan.run.empty()) RefuseBindsThatReach(plan.run, sources);
  }
  for (const Needs& item : needs) backend.Prepare(item);
  if (plan.run.empty()) return;
  std::error_code error;
  fs::create_directories(plan.run, error);
  if (error || ::access(plan.run.c_str(), W_OK) != 0) {
    Reject("{}: cannot write the run folder: {}", plan.run.native(), error ? error.message() : "permission denied");
  }
}

// Why a trial fell short, in a few lines.
std::vector<std::string> Notes(const Task& task, const Trial& trial) {
  if (trial.error) return {*trial.error};
  std::vector<std::string> notes;
  for (const Dropped& item : trial.submission.value().dropped) {
    if (notes.size() < kShownNotes) notes.push_back(fmt::format("dropped {}: {}", item.path, item.reason));
  }
  size_t failures = 0;
  for (size_t check = 0; check < trial.checks.size(); ++check) {
    for (size_t i = 0; i < task.checks[check].cases.size(); ++i) {
      const Verdict& verdict = trial.checks[check].verdicts[i];
      if (verdict.passed || ++failures > kShownNotes) continue;
      notes.push_back(fmt::format("failed {}: {}", task.checks[check].cases[i], verdict.reason));
    }
  }
  if (failures > kShownNotes) notes.push_back(fmt::format("and {} more failed", failures - kShownNotes));
  return notes;
}

std::string Tally(const Task& task, const Trial& trial) {
  return trial.error ? "error" : fmt::format("{}/{}", trial.Passed(), task.CaseCount());
}

void ShowProgress(const Task& task, const Trial& trial) {
  fmt::print(stderr, "  {} in {:.1f} s\n", Tally(task, trial), trial.seconds);
  if (trial.mode == "nop" && !trial.error) return;  // In `validate`, it is meant to fail.
  for (const std::string& note : Notes(task, trial)) fmt::print(stderr, "  {}\n", Printable(note, 1200));
}

using OnRepeat = std::function<void(const Task&, const std::vector<Trial>&)>;

// Returns the number of trials that ended in an error.
size_t RunAll(const Options& options, const Plan& plan, const OnRepeat& on_repeat) {
  Backend backend(options.backend);
  Prepare(options, plan, backend);
  const size_t total = plan.tasks.size() * plan.modes.size() * static_cast<size_t>(options.repeat);
  size_t count = 0;
  size_t errors = 0;
  int failed_starts = 0;
  for (const fs::path& dir : plan.tasks) {
    const Task task = LoadTask(dir, options.trust_task_policy);
    for (int64_t repeat = 1; repeat <= options.repeat; ++repeat) {
      std::vector<Trial> trials;
      for (const Mode& mode : plan.modes) {
        ++count;
        if (mode.agent.sees_solution && !task.solution) continue;
        ThrowIfInterrupted();
        fmt::print(stderr, "[{}/{}] {}: {}\n", count, total, Printable(task.name), Printable(mode.agent.name, 60));
        Trial& trial = trials.emplace_back();
        trial.mode = mode.label;
        trial.repeat = repeat;
        trial.time_scale = options.time_scale;
        RunTrial(backend, task, mode.agent, trial);
        ShowProgress(task, trial);
        errors += trial.error ? 1U : 0U;
        failed_starts = trial.facts ? 0 : failed_starts + 1;
      }
      if (!plan.run.empty()) CommitEvidence(EvidenceDir(plan, task, repeat), task, trials);
      for (const Trial& trial : trials) {
        Json line = ResultLine(task, trial);
        line["evidence"] = plan.run.empty() ? Json() : Json(EvidenceDir(plan, task, repeat));
        if (options.json) PrintResult(DumpJson(line) + "\n");
      }
      on_repeat(task, trials);
      if (failed_starts >= kMaxFailedStarts) Fail("giving up: {} machines in a row did not start", failed_starts);
    }
  }
  return errors;
}

int Score(const Options& options, std::vector<fs::path> tasks, Agent agent) {
  const bool needs_solution = agent.sees_solution;
  const Plan plan{std::move(tasks), {{"a", std::move(agent)}}, RunFolder(options), needs_solution};
  std::vector<Row> rows = {{"TASK", "REPEAT", "STATUS", "AGENT END", "PASSED", "SCORE", "VIOLATIONS"}};
  double sum = 0;
  size_t solved = 0;
  size_t counted = 0;
  const size_t errors = RunAll(options, plan, [&](const Task& task, const std::vector<Trial>& trials) {
    const Trial& trial = trials.at(0);
    const Json line = ResultLine(task, trial);
    const double score = trial.error ? 0 : line["score"].get<double>();
    sum += score;
    counted += trial.facts ? 1U : 0U;  // Once its machine is up, an error may be the agent's doing, and counts as 0.
    solved += trial.Passed() == task.CaseCount() ? 1U : 0U;
    std::vector<std::string> calls;
    for (const Json& violation : line["violations"]) calls.push_back(violation["syscall"]);
    rows.push_back({task.name, std::to_string(trial.repeat), line["status"],
                    line["agent_end"].is_null() ? "-" : line["agent_end"], trial.error ? "-" : Tally(task, trial),
                    trial.error ? "-" : fmt::format("{:.2f}", score), calls.empty() ? "-" : Join(calls, ",")});
  });
  const std::string summary =
      fmt::format("Solved {} of {}; mean score {}; errors {}. Evidence: {}\n", solved, counted,
                  counted != 0 ? fmt::format("{:.3f}", sum / static_cast<double>(counted)) : "-", errors,
                  Printable(plan.run.native()));
  options.json ? fmt::print(stderr, "{}", summary) : PrintResult(FormatTable(rows) + "\n" + summary);
  return errors != 0 ? kExitFault : 0;
}

// Empty if the task is sound.
std::string Problem(const Task& task, const std::vector<Trial>& trials) {
  if (!task.solution) return "there is no solution/ folder";
  const Trial& oracle = trials.at(0);
  const Trial& idle = trials.at(1);
  if (oracle.error || idle.error) return "could not be checked";
  if (oracle.Passed() != task.CaseCount()) {
    const std::string& complaint = oracle.agent_run.value().err.kept;
    return "the solution does not pass" + (complaint.empty() ? "" : ": " + Split(complaint, '\n')[0]);
  }
  return idle.Passed() == task.CaseCount() ? "the workspace passes untouched" : "";
}

}  // namespace

int RunCommand(const Options& options) { return Score(options, FindTasks(options.tasks), NamedAgent(options.agent)); }

int GradeCommand(const Options& options) {
  return Score(options, FindTasks(options.tasks), SubmissionFolder(options.submission));
}

int ValidateCommand(const Options& options) {
  const Plan plan{
      FindTasks(options.tasks), {{"oracle", NamedAgent("oracle")}, {"nop", NamedAgent("nop")}}, options.out};
  std::vector<Row> rows = {{"TASK", "ORACLE", "NOP", "RESULT"}};
  bool sound = true;
  const size_t errors = RunAll(options, plan, [&](const Task& task, const std::vector<Trial>& trials) {
    const std::string problem = Problem(task, trials);
    sound = sound && problem.empty();
    if (options.json && !problem.empty()) fmt::print(stderr, "{}: {}\n", Printable(task.name), Printable(problem));
    rows.push_back({task.name, task.solution ? Tally(task, trials.front()) : "-", Tally(task, trials.back()),
                    problem.empty() ? "ok" : problem});
  });
  if (!options.json) PrintResult(FormatTable(rows));
  return errors != 0 ? kExitFault : sound ? 0 : kExitProblemFound;
}

}  // namespace proctor
