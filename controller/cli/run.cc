// run, grade and validate: the same loop over tasks, with different agents and different summaries.
#include <functional>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/progress.h"
#include "controller/cli/table.h"
#include "controller/evidence/folder.h"
#include "controller/evidence/records.h"
#include "controller/trials/exposure.h"
#include "host-shim/interrupt.h"
#include "host-shim/relay/secret.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFailedStarts = 3;

struct Mode {
  std::string label;
  Agent agent;
};

struct Plan {
  std::vector<fs::path> tasks;
  std::vector<Mode> modes;
  fs::path run;  // Empty: keep no evidence.
  bool needs_solution = false;
  bool uses_model = false;
};

fs::path RunFolder(const Options& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

fs::path EvidenceDir(const Plan& plan, const Task& task, int64_t repeat) {
  return plan.run / task.name / std::to_string(repeat);
}

void CheckRunFolder(const Plan& plan, const Task& task, int64_t repeats) {
  RefuseSecretInTask(plan.run, "the run folder", task);
  for (int64_t repeat = 1; repeat <= repeats; ++repeat) {
    const fs::path dir = EvidenceDir(plan, task, repeat);
    std::error_code unreadable;
    if (fs::exists(dir, unreadable)) Reject("{}: already holds evidence; choose another --out", dir.native());
  }
}

std::vector<fs::path> KeyFiles(const Options& options) {
  std::vector<fs::path> files;
  for (const std::string& file : {options.model.relay.key_file, options.model.shared_secret_file}) {
    if (!file.empty()) files.emplace_back(file);
  }
  return files;
}

// All that no agent may see.
std::vector<fs::path> Secrets(const Options& options, const Plan& plan) {
  std::vector<fs::path> secrets = KeyFiles(options);
  if (!plan.run.empty()) secrets.push_back(plan.run);
  for (const fs::path& dir : plan.tasks) secrets.insert(secrets.end(), {dir / "tests", dir / "solution"});
  return secrets;
}

// Reads every task before anything starts, so that bad input costs no VM and no trial. The tasks are not kept: a
// thousand workspaces need not fit in memory.
std::vector<Needs> CheckTasks(const Options& options, const Plan& plan, bool local) {
  std::vector<Needs> needs;
  std::set<fs::path> binds;
  for (const fs::path& dir : plan.tasks) {
    ThrowIfInterrupted();
    const Task task = LoadTask(dir, options.trust_task_policy);
    if (plan.needs_solution && !task.solution) Reject("{}: the oracle needs a solution/ folder", dir.native());
    if (plan.uses_model && !task.agent_policy.loopback) {
      Reject("{}: its agent's policy has no loopback, which the model's endpoint needs", dir.native());
    }
    if (!options.submission.empty()) RefuseSecretsInSubmission(options.submission, plan.run, task);
    if (!plan.run.empty()) CheckRunFolder(plan, task, options.repeat);
    for (const fs::path& file : KeyFiles(options)) RefuseSecretInTask(file, "a key", task);
    for (const fs::path& source : BindSources(task)) binds.insert(source);
    needs.push_back(NeedsOf(task));
  }
  const std::vector<fs::path> sources(binds.begin(), binds.end());
  for (const fs::path& secret : local ? Secrets(options, plan) : std::vector<fs::path>())
    RefuseBindsThatReach(secret, sources);
  return needs;
}

void MakeRunFolder(const fs::path& run) {
  std::error_code error;
  fs::create_directories(run, error);
  if (error || ::access(run.c_str(), W_OK) != 0) {
    Reject("{}: cannot write the run folder: {}", run.native(), error ? error.message() : "permission denied");
  }
}

size_t TrialCount(const Options& options, const Plan& plan) {
  return plan.tasks.size() * plan.modes.size() * static_cast<size_t>(options.repeat);
}

// The relay comes before the image, so that a bad key shows at once and the image's scripts never inherit one.
void Prepare(const Options& options, Plan& plan, Backend& backend, std::optional<ModelAccess>& model) {
  const std::vector<Needs> needs = CheckTasks(options, plan, backend.is_local());
  const bool existed = fs::exists(plan.run);
  try {
    if (!plan.run.empty()) MakeRunFolder(plan.run);
    if (plan.uses_model) {
      const RunCaps caps = PlanCaps(options.model, static_cast<int64_t>(TrialCount(options, plan)));
      ShowBudget(model.emplace(options.model, caps, plan.run), caps);
    }
    ForgetKeyVariables();
    if (!options.agent_dir.empty()) {
      backend.Bring(plan.modes.at(0).agent.folder.emplace(StageAgentFolder(options.agent_dir, Secrets(options, plan))));
    }
    for (const Needs& item : needs) backend.Prepare(item);
  } catch (...) {
    model.reset();
    std::error_code not_empty;
    if (!existed) fs::remove(plan.run, not_empty);
    throw;
  }
}

using OnRepeat = std::function<void(const Task&, const std::vector<Trial>&)>;

// Returns the number of trials that ended in an error.
size_t RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat) {
  Backend backend(options.backend);
  std::optional<ModelAccess> model;
  Prepare(options, plan, backend, model);
  const size_t total = TrialCount(options, plan);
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
        try {
          RunTrial(backend, task, mode.agent, trial, model ? &*model : nullptr);
        } catch (const Interrupted&) {
          if (model) fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model->spent_micro_usd()));
          throw;
        }
        ShowProgress(task, trial);
        errors += trial.error ? 1U : 0U;
        failed_starts = (trial.facts && !trial.model_unusable) || trial.unfunded ? 0 : failed_starts + 1;
      }
      if (!plan.run.empty()) CommitEvidence(EvidenceDir(plan, task, repeat), task, trials);
      for (const Trial& trial : trials) {
        Json line = ResultLine(task, trial);
        line["evidence"] = plan.run.empty() ? Json() : Json(EvidenceDir(plan, task, repeat));
        if (options.json) PrintResult(DumpJson(line) + "\n");
      }
      on_repeat(task, trials);
      if (failed_starts >= kMaxFailedStarts)
        Fail("giving up: {} trials in a row had no machine or no model", failed_starts);
    }
  }
  return errors;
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
  const size_t errors = RunAll(options, plan, [&](const Task& task, const std::vector<Trial>& trials) {
    const Trial& trial = trials.at(0);
    const Json line = ResultLine(task, trial);
    const double score = trial.error ? 0 : line["score"].get<double>();
    sum += score;
    micro_usd += line["micro_usd"].get<int64_t>();
    counted += trial.facts ? 1U : 0U;  // Once its machine is up, an error may be the agent's doing, and counts as 0.
    solved += trial.Passed() == task.CaseCount() ? 1U : 0U;
    std::vector<std::string> calls;
    for (const Json& violation : line["violations"])
      calls.push_back(violation.value("syscall", violation.value("field", "")));
    rows.push_back({task.name, std::to_string(trial.repeat), line["status"],
                    line["agent_end"].is_null() ? "-" : line["agent_end"], trial.error ? "-" : Tally(task, trial),
                    trial.error ? "-" : fmt::format("{:.2f}", score), calls.empty() ? "-" : Join(calls, ",")});
  });
  const std::string summary =
      fmt::format("Solved {} of {}; mean score {}; errors {}{}. Evidence: {}\n", solved, counted,
                  counted != 0 ? fmt::format("{:.3f}", sum / static_cast<double>(counted)) : "-", errors,
                  uses_model ? "; cost " + Dollars(micro_usd) : "", Printable(plan.run.native()));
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

int RunCommand(const Options& options) {
  Agent agent = NamedAgent(options.agent);
  if (agent.built_in && !options.model.wanted()) Reject("the agent '{}' needs --model", agent.name);
  if (!options.agent_dir.empty() && !agent.name.starts_with("cmd:")) Reject("--agent-dir needs --agent-cmd");
  return Score(options, FindTasks(options.tasks), std::move(agent));
}

int GradeCommand(const Options& options) {
  return Score(options, FindTasks(options.tasks), SubmissionFolder(options.submission));
}

int ValidateCommand(const Options& options) {
  Plan plan{FindTasks(options.tasks), {{"oracle", NamedAgent("oracle")}, {"nop", NamedAgent("nop")}}, options.out};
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
