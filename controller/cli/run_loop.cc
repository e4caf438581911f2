#include "controller/cli/run_loop.h"

#include "common/base/error.h"
#include "common/base/text.h"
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

int64_t Repeats(const Options& options, const Plan& plan, const fs::path& dir) {
  return plan.completions.empty() ? options.repeat : std::ssize(plan.completions.at(TaskName(dir)));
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
  for (const fs::path& dir : plan.tasks)
    secrets.insert(secrets.end(), {dir / "tests", dir / "solution", dir / "mutants"});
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
    if (!plan.run.empty()) CheckRunFolder(plan, task, Repeats(options, plan, dir));
    if (!plan.completions.empty()) plan.completions.at(task.name).at(0).Overlay(task);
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
  size_t count = 0;
  for (const fs::path& dir : plan.tasks) count += plan.modes.size() * static_cast<size_t>(Repeats(options, plan, dir));
  return count;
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

void Publish(const Options& options, const Plan& plan, const Task& task, const std::vector<Trial>& trials) {
  const fs::path dir = EvidenceDir(plan, task, trials.at(0).repeat);
  if (!plan.run.empty()) CommitEvidence(dir, task, trials);
  for (const Trial& trial : trials) {
    Json line = ResultLine(task, trial);
    line["evidence"] = plan.run.empty() ? Json() : Json(dir);
    if (options.json) PrintResult(DumpJson(line) + "\n");
  }
}

}  // namespace

fs::path RunFolder(const Options& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

size_t RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat) {
  Backend backend(options.backend);
  std::optional<ModelAccess> model;
  Prepare(options, plan, backend, model);
  const size_t total = TrialCount(options, plan);
  size_t count = 0;
  size_t errors = 0;
  int failed_starts = 0;
  try {
    for (const fs::path& dir : plan.tasks) {
      Task task = LoadTask(dir, options.trust_task_policy);
      for (int64_t repeat = 1; repeat <= Repeats(options, plan, dir); ++repeat) {
        std::vector<Trial> trials;
        for (Mode& mode : plan.modes) {
          ++count;
          if (mode.agent.sees_solution && !task.solution) continue;
          ThrowIfInterrupted();
          fmt::print(stderr, "[{}/{}] {}: {}\n", count, total, Printable(task.name), Printable(mode.agent.name, 60));
          if (!plan.completions.empty())
            mode.agent.overlay = plan.completions.at(task.name).at(static_cast<size_t>(repeat - 1)).Overlay(task);
          Trial& trial = trials.emplace_back();
          trial.mode = mode.label;
          trial.repeat = repeat;
          trial.time_scale = options.time_scale;
          trial.watches_state = plan.watches_state;
          RunTrial(backend, task, mode.agent, trial, model ? &*model : nullptr);
          ShowProgress(task, trial);
          errors += trial.error ? 1U : 0U;
          const bool started = (trial.facts && !trial.model_unusable) || trial.unfunded || trial.suite_is_broken;
          failed_starts = started ? 0 : failed_starts + 1;
        }
        Publish(options, plan, task, trials);
        on_repeat(task, trials, backend);
        if (failed_starts >= kMaxFailedStarts)
          Fail("giving up: {} trials in a row had no machine or no model", failed_starts);
      }
    }
  } catch (const Interrupted&) {
    if (model) fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model->spent_micro_usd()));
    throw;
  }
  return errors;
}

}  // namespace proctor
