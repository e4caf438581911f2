#include "controller/cli/run_loop.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/console.h"
#include "controller/cli/jobs.h"
#include "controller/cli/progress.h"
#include "controller/cli/sitting.h"
#include "controller/cli/table.h"
#include "controller/cli/workers.h"
#include "controller/evidence/records.h"
#include "controller/slurm/provider.h"
#include "host-shim/interrupt.h"
#include "host-shim/relay/secret.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFailedStarts = 3;
constexpr int kMaxRequeues = 10;

// One repeat of one task. Its modes run in order, on one worker.
struct Unit {
  size_t number = 0;
  size_t task = 0;
  int64_t repeat = 1;
};

// What one job has to itself. That includes its task, to which a first trial adds the cases.
struct Worker {
  std::shared_ptr<SlurmProvider> slurm;
  Backend backend;
  Task task = {};
  std::string task_sha256 = {};
};

class Loop {
 public:
  // The relay comes before the image, so that a bad key shows at once and the image's scripts never inherit one.
  Loop(const Options& options, Plan& plan, const RunHooks& hooks)
      : options_(options),
        plan_(plan),
        hooks_(hooks),
        policies_(options.policy, options.runner_policy, options.trust_task_policy),
        provider_(MakeProvider(options.backend)),
        survey_(CheckPlan(options, plan, policies_)),
        sitting_(options, plan, policies_, survey_),
        total_(plan.modes.size() * TrialsOfAMode(options, plan)) {
    ForgetKeyVariables();
    if (!options_.agent_dir.empty()) StageAgent();
    NewBackend(provider_);
    jobs_ = ChooseJobs(options_, plan_, survey_);
    if (const SweepOptions& sweep = options_.sweep; sweep.executor == "slurm")
      fleet_.emplace(FleetOptions{SlurmFolder(sweep), sweep.slurm_listen, sweep.slurm_options,
                                  NeedsOfAJob(options_, survey_), jobs_});
    sitting_.Begin(agent_folder_);
    if (fleet_) fleet_->Expect(total_ - sitting_.TrialsDone());
  }

  RunOutcome Run() {
    try {
      RunWorkers(jobs_, [this] { Work(); });
      if (fleet_) fleet_->Drain();
      if (const size_t starved = starved_; starved != 0) {
        Fail(
            "attempts that were cut short left too little for {} more of the trials. Resume with a higher cap for the "
            "run, and the same for a trial, such as --budget-usd with --trial-budget-usd",
            starved);
      }
    } catch (const Interrupted&) {
      if (const ModelAccess* model = sitting_.model())
        fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model->spent().micro_usd));
      EndEarly("interrupted");
      throw;
    } catch (const std::exception&) {
      EndEarly("failed");
      throw;
    }
    sitting_.Seal({.tsa = options_.tsa}, outcome_);
    return outcome_;
  }

 private:
  void StageAgent() {
    agent_folder_ = StageAgentFolder(options_.agent_dir, Secrets(options_, plan_));
    for (Mode& mode : plan_.modes) {
      if (mode.agent.name.starts_with("cmd:")) mode.agent.folder = agent_folder_;
    }
  }

  Backend NewBackend(std::shared_ptr<MachineProvider> provider) const {
    Backend backend(options_.backend, std::move(provider));
    if (agent_folder_) backend.Bring(*agent_folder_);
    for (const std::set<std::string>& packages : survey_.package_sets)
      backend.Prepare({packages, survey_.largest.memory_mb, survey_.largest.cpus});
    return backend;
  }

  // The error that brought us here matters more than one of this.
  void EndEarly(const char* outcome) {
    try {
      in_order_.Flush();
    } catch (const std::exception&) {
      // Nobody reads standard output any more.
    }
    try {
      sitting_.Seal({.outcome = outcome}, outcome_);
      if (!outcome_.head.empty()) fmt::print(stderr, "proctor: the ledger's head is {}\n", outcome_.head);
    } catch (const std::exception& error) {
      fmt::print(stderr, "proctor: the ledger has no last entry, so `verify` needs --allow-unfinished: {}\n",
                 Printable(error.what()));
    }
  }

  std::optional<Unit> NextUnit() {
    const std::scoped_lock lock(mutex_);
    if (next_.task == plan_.tasks.size()) return std::nullopt;
    const bool last = next_.repeat == Repeats(options_, plan_, plan_.tasks[next_.task]);
    return std::exchange(next_, {next_.number + 1, next_.task + (last ? 1 : 0), last ? 1 : next_.repeat + 1});
  }

  void Work() {
    const auto slurm = fleet_ ? std::make_shared<SlurmProvider>(*fleet_, options_.backend, provider_) : nullptr;
    Worker worker{slurm, NewBackend(slurm ? slurm : provider_)};
    for (size_t loaded = SIZE_MAX; const std::optional<Unit> unit = NextUnit();) {
      ThrowIfInterrupted();
      if (std::exchange(loaded, unit->task) != unit->task) {
        worker.task = LoadTask(plan_.tasks[unit->task], policies_);
        worker.task_sha256 = worker.task.Sha256();
      }
      RunUnit(worker, *unit);
      in_order_.Finish(unit->number);
      if (const int failed = failed_starts_; failed >= kMaxFailedStarts)
        Fail("giving up: {} trials in a row had no machine or no model", failed);
    }
  }

  void RunUnit(Worker& worker, const Unit& unit) {
    RepeatFolder folder = sitting_.Folder(worker.task.name, unit.repeat);
    std::vector<Trial> trials;
    for (size_t i = 0; i < plan_.modes.size(); ++i) {
      const Mode& mode = plan_.modes[i];
      if (mode.agent.sees_solution && !worker.task.solution) continue;
      if (folder.Has(mode.label)) {
        Report(unit, folder, folder.Summary(mode.label));
        continue;
      }
      const std::string margin = Announce(worker.task, mode, unit.number * plan_.modes.size() + i + 1);
      std::string attempt;
      Trial trial = RunToResult(worker, mode, unit.repeat, margin, attempt);
      if (IsStarved(trial)) {
        if (trial.model_use) sitting_.model()->WriteOff(trial.model_use->used);
        ++starved_;
        return;
      }
      Json result = TrialResult(worker.task, trial);
      if (RunRecord* record = sitting_.record()) record->Commit(folder, worker.task, trial, result, attempt);
      Report(unit, folder, std::move(result));
      if (hooks_.on_repeat) trials.push_back(std::move(trial));
    }
    if (hooks_.on_repeat) in_order_.Post(unit.number, hooks_.on_repeat(worker.task, trials, worker.backend));
  }

  // By attempts that were cut short. It was not graded, so it can wait for a sitting with a higher cap.
  bool IsStarved(const Trial& trial) {
    if (!trial.error || sitting_.model() == nullptr || sitting_.model()->lost() == Amounts()) return false;
    return trial.unfunded || (trial.OutOfBudget() && trial.model_use->short_funded);
  }

  void Report(const Unit& unit, const RepeatFolder& folder, Json result) {
    const Json evidence = plan_.run.empty() ? Json() : Json(folder.dir());
    in_order_.Post(unit.number, [this, evidence, result = std::move(result)] {
      outcome_.errors += result["status"] == "error" ? 1U : 0U;
      if (hooks_.on_result) hooks_.on_result(result);
      Json line = ResultLine(result);
      line["evidence"] = evidence;
      if (options_.json) PrintResult(DumpJson(line) + "\n");
    });
  }

  // Returns the margin for the trial's further lines. Among other jobs' lines, it says whose they are.
  std::string Announce(const Task& task, const Mode& mode, size_t position) {
    const std::string label = plan_.modes.size() > 1 && mode.label != mode.agent.name ? mode.label + "=" : "";
    const ModelAccess* model = sitting_.model();
    const std::string spent =
        model != nullptr && position > 1 ? fmt::format(" (spent so far: {})", Dollars(model->spent().micro_usd)) : "";
    const std::string count = fmt::format("[{}/{}]", position, total_);
    fmt::print(stderr, "{} {}: {}{}{}\n", count, Printable(task.name), label, Printable(mode.agent.name, 60), spent);
    return jobs_ > 1 ? "  " + count + " " : "  ";
  }

  // `attempt` gets the hash of the ledger's entry for the attempt that counts.
  Trial RunToResult(Worker& worker, const Mode& mode, int64_t repeat, const std::string& margin, std::string& attempt) {
    Trial trial = Attempt(worker, mode, repeat, margin, attempt);
    for (int requeues = 0; worker.slurm && requeues < kMaxRequeues && WasRequeued(*worker.slurm, trial); ++requeues) {
      fmt::print(stderr, "{}its job was requeued, so it starts again\n", margin);
      if (trial.model_use) sitting_.model()->WriteOff(trial.model_use->used);
      trial = Attempt(worker, mode, repeat, margin, attempt);
    }
    if (worker.slurm) worker.slurm->Dismiss();
    ShowProgress(worker.task, trial, margin);
    const bool started = (trial.facts && !trial.model_unusable) || trial.unfunded || trial.suite_is_broken;
    started ? failed_starts_ = 0 : ++failed_starts_;
    return trial;
  }

  // If Slurm ended the job for good, that becomes the trial's error.
  static bool WasRequeued(SlurmProvider& slurm, Trial& trial) {
    if (!trial.error || trial.unfunded || trial.suite_is_broken || trial.model_unusable) return false;
    const Fleet::Fate fate = slurm.Inquire();
    if (!fate.end.empty()) trial.error = fate.end;
    return fate.requeued;
  }

  Trial Attempt(Worker& worker, const Mode& mode, int64_t repeat, const std::string& margin, std::string& entry) {
    ThrowIfInterrupted();
    Task& task = worker.task;
    std::optional<Agent> completion;
    if (!plan_.completions.empty()) {
      completion.emplace(mode.agent).overlay =
          plan_.completions.at(task.name).at(static_cast<size_t>(repeat - 1)).Overlay(task);
    }
    Trial trial;
    trial.mode = mode.label;
    trial.task_sha256 = worker.task_sha256;
    trial.repeat = repeat;
    trial.time_scale = options_.time_scale;
    trial.watches_state = plan_.watches_state;
    if (worker.slurm) trial.executor = worker.slurm->Reserve();
    ModelAccess* model = mode.agent.may_use_model ? sitting_.model() : nullptr;
    if (model != nullptr) model->KeepLedger();
    if (RunRecord* record = sitting_.record()) entry = record->Attempt(task, trial);
    Console console(task, trial, plan_.run, sitting_.events(), margin);
    RunTrial(worker.backend, task, completion ? *completion : mode.agent, trial, model, &console);
    return trial;
  }

  const Options& options_;
  Plan& plan_;
  const RunHooks& hooks_;
  RunPolicies policies_;
  std::shared_ptr<MachineProvider> provider_;
  PlanSurvey survey_;
  Sitting sitting_;
  size_t total_;
  size_t jobs_ = 1;
  std::optional<AgentFolder> agent_folder_;
  std::optional<Fleet> fleet_;

  std::mutex mutex_;  // For `next_`.
  Unit next_;
  std::atomic<int> failed_starts_ = 0;
  std::atomic<size_t> starved_ = 0;
  InOrder in_order_;
  RunOutcome outcome_;  // While the workers run, only the effects in `in_order_` touch it.
};

}  // namespace

int RunOutcome::Finish(const Options& options, const std::string& tables, const std::string& summary) const {
  const std::string ending = summary + (head.empty() ? "" : "Ledger head: " + head + "\n");
  options.json ? fmt::print(stderr, "{}", ending) : PrintResult(tables + ending);
  return errors != 0 || unstamped ? kExitFault : 0;
}

RunOutcome RunAll(const Options& options, Plan& plan, const RunHooks& hooks) {
  CheckSweepOptions(options);
  return Loop(options, plan, hooks).Run();
}

}  // namespace proctor
