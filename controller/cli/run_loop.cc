#include "controller/cli/run_loop.h"

#include <fcntl.h>

#include <cstring>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/console.h"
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
std::vector<Needs> CheckTasks(const Options& options, const Plan& plan, const RunPolicies& policies, bool local) {
  std::vector<Needs> needs;
  std::set<fs::path> binds;
  for (const fs::path& dir : plan.tasks) {
    ThrowIfInterrupted();
    const Task task = LoadTask(dir, policies);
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

Fd OpenEventStream(const std::string& path) {
  if (path.empty()) return {};
  Fd stream(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!stream) Reject("{}: {}", path, std::strerror(errno));
  return stream;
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

class Loop {
 public:
  Loop(const Options& options, Plan& plan)
      : options_(options),
        plan_(plan),
        policies_(options.policy, options.runner_policy, options.trust_task_policy),
        backend_(options.backend) {
    Prepare();
  }

  size_t Run(const OnRepeat& on_repeat) try {
    for (const fs::path& dir : plan_.tasks) {
      Task task = LoadTask(dir, policies_);
      for (int64_t repeat = 1; repeat <= Repeats(options_, plan_, dir); ++repeat) {
        std::vector<Trial> trials;
        for (Mode& mode : plan_.modes) {
          ++count_;
          if (!mode.agent.sees_solution || task.solution) trials.push_back(RunOne(task, mode, repeat));
        }
        Publish(options_, plan_, task, trials);
        on_repeat(task, trials, backend_);
        if (failed_starts_ >= kMaxFailedStarts) {
          Fail("giving up: {} trials in a row had no machine or no model", failed_starts_);
        }
      }
    }
    return errors_;
  } catch (const Interrupted&) {
    if (model_) fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model_->spent_micro_usd()));
    throw;
  }

 private:
  // The relay comes before the image, so that a bad key shows at once and the image's scripts never inherit one.
  void Prepare() {
    const std::vector<Needs> needs = CheckTasks(options_, plan_, policies_, backend_.is_local());
    total_ = TrialCount(options_, plan_);
    const bool existed = fs::exists(plan_.run);
    try {
      if (!plan_.run.empty()) MakeRunFolder(plan_.run);
      events_ = OpenEventStream(options_.events);
      if (plan_.uses_model) {
        const RunCaps caps = PlanCaps(options_.model, static_cast<int64_t>(total_));
        ShowBudget(model_.emplace(options_.model, caps, plan_.run), caps);
      }
      ForgetKeyVariables();
      if (!options_.agent_dir.empty()) {
        backend_.Bring(
            plan_.modes.at(0).agent.folder.emplace(StageAgentFolder(options_.agent_dir, Secrets(options_, plan_))));
      }
      for (const Needs& item : needs) backend_.Prepare(item);
    } catch (...) {
      model_.reset();
      std::error_code not_empty;
      if (!existed) fs::remove(plan_.run, not_empty);
      throw;
    }
  }

  Trial RunOne(Task& task, Mode& mode, int64_t repeat) {
    ThrowIfInterrupted();
    fmt::print(stderr, "[{}/{}] {}: {}\n", count_, total_, Printable(task.name), Printable(mode.agent.name, 60));
    if (!plan_.completions.empty()) {
      mode.agent.overlay = plan_.completions.at(task.name).at(static_cast<size_t>(repeat - 1)).Overlay(task);
    }
    Trial trial;
    trial.mode = mode.label;
    trial.repeat = repeat;
    trial.time_scale = options_.time_scale;
    trial.watches_state = plan_.watches_state;
    Console console(task, trial, plan_.run, events_);
    RunTrial(backend_, task, mode.agent, trial, model_ ? &*model_ : nullptr, &console);
    ShowProgress(task, trial);
    errors_ += trial.error ? 1U : 0U;
    const bool started = (trial.facts && !trial.model_unusable) || trial.unfunded || trial.suite_is_broken;
    failed_starts_ = started ? 0 : failed_starts_ + 1;
    return trial;
  }

  const Options& options_;
  Plan& plan_;
  RunPolicies policies_;
  Backend backend_;
  std::optional<ModelAccess> model_;
  Fd events_;
  size_t total_ = 0;
  size_t count_ = 0;
  size_t errors_ = 0;
  int failed_starts_ = 0;
};

}  // namespace

fs::path RunFolder(const Options& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

size_t RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat) {
  return Loop(options, plan).Run(on_repeat);
}

}  // namespace proctor
