#include "controller/run/run_loop.h"

#include "backends/slurm/provider.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/secret.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/containers/preparations.h"
#include "controller/evidence/records.h"
#include "controller/run/console.h"
#include "controller/run/invocation.h"
#include "controller/run/jobs.h"
#include "controller/run/mode_agents.h"
#include "controller/run/planned_task.h"
#include "controller/run/progress.h"
#include "controller/run/workers.h"
#include "controller/trials/libraries.h"
#include "controller/trials/listing.h"
#include "controller/trials/warm_up.h"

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
  std::shared_ptr<PlannedTask> planned = {};
};

// What one job has to itself.
struct Worker {
  std::shared_ptr<SlurmProvider> slurm;
  Backend backend;
};

// One trial of a unit, through all its attempts.
struct Turn {
  const Unit& unit;
  const Mode& mode;
  std::shared_ptr<const Task> task;
  int64_t earlier_errors = 0;
  std::string margin = {};  // For its lines on standard error.
  std::string entry = {};   // The hash of the ledger's entry for the latest attempt.
  std::optional<Follower> follower = {};
};

class Loop {
 public:
  // The relay comes before the image, so that a bad key shows at once and the image's scripts never inherit one.
  Loop(const RunOptions& options, Plan& plan, const RunHooks& hooks)
      : options_(options),
        plan_(plan),
        hooks_(hooks),
        policies_(options.policy, options.runner_policy, options.trust_task_policy),
        provider_(MakeProvider(options.backend)),
        summary_(CheckPlan(options, plan, policies_)),
        invocation_(options, plan, policies_, summary_),
        total_(plan.modes.size() * TrialsOfAMode(options, plan)) {
    ForgetKeyVariables();
    RequireUsableModels(options_, plan_, invocation_.model());
    StageFolders();
    NewBackend(provider_);
    jobs_ = ChooseJobs(options_, plan_, summary_);
    makes_ahead_ = ChoosePools(options_, summary_, jobs_);
    if (const SweepOptions& sweep = options_.sweep; sweep.executor == "slurm")
      pool_.emplace(JobPoolOptions{SlurmFolder(sweep), sweep.slurm_listen, sweep.slurm_options,
                                   MachineSpecOfAJob(options_, summary_), jobs_});
    invocation_.Begin();
    if (const size_t left = total_ - invocation_.TrialsDone(); pool_)
      pool_->Expect(left + std::min(left, summary_.tasks_to_list));
  }

  RunOutcome Run() {
    try {
      if (!options_.follow) bar_.Show(invocation_.TrialsDone(), total_);
      const std::shared_ptr<void> afterwards(nullptr, [&](void* /*nothing*/) { bar_.Hide(); });
      RunWorkers(jobs_, [this] { Work(); });
      if (pool_) pool_->Drain();
      if (const size_t starved = starved_; starved != 0) {
        Fail(
            "attempts that were cut short or tried again left too little for {} more of the trials. Resume with a "
            "higher cap for the "
            "run, and the same for a trial, such as --budget-usd with --trial-budget-usd",
            starved);
      }
    } catch (const Interrupted&) {
      if (const ModelAccess* model = invocation_.model())
        fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model->spent().micro_usd));
      EndEarly("interrupted");
      throw;
    } catch (const std::exception&) {
      EndEarly("failed");
      throw;
    }
    invocation_.Finalize({.tsa = options_.tsa}, outcome_);
    return outcome_;
  }

 private:
  void StageFolders() {
    const Backend backend(options_.backend, provider_);
    folders_ = StageAgents(options_, plan_, backend);
    for (const fs::path& dir : summary_.tasks_with_pins) {
      const Task task = ReadyTask(dir, backend);
      folders_.insert(task.folders.begin(), task.folders.end());
      plan_.libraries[task.name] = task.libraries;
    }
  }

  Task ReadyTask(const fs::path& dir, const Backend& backend) const {
    Task task = LoadTask(dir, policies_, options_.values);
    containers::UsePreparation(task);
    InstallLibraries(task, backend);
    MakeRoomForAgents(plan_, task);
    return task;
  }

  Backend NewBackend(std::shared_ptr<MachineProvider> provider) const {
    Backend backend(options_.backend, std::move(provider));
    if (options_.split_vm) backend.Split();
    if (makes_ahead_) backend.UsePool(WarmUp);
    backend.Bring(folders_);
    for (const std::set<std::string>& packages : summary_.package_sets)
      backend.Prepare({packages, summary_.largest.memory_mb, summary_.largest.cpus});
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
      invocation_.Finalize({.outcome = outcome}, outcome_);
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
    if (next_.repeat == 1) next_.planned = std::make_shared<PlannedTask>(plan_.tasks[next_.task], policies_, summary_);
    return std::exchange(next_, last ? Unit{next_.number + 1, next_.task + 1}
                                     : Unit{next_.number + 1, next_.task, next_.repeat + 1, next_.planned});
  }

  // What the job will probably need after this turn. Another job may take that unit first.
  std::optional<MachineSpec> MachineAfter(const Turn& turn) {
    if (&turn.mode != &plan_.modes.back()) return summary_.machines.at(turn.unit.task);
    const std::scoped_lock lock(mutex_);
    return next_.task < plan_.tasks.size() ? std::optional(summary_.machines.at(next_.task)) : std::nullopt;
  }

  void Work() {
    const auto slurm = pool_ ? std::make_shared<SlurmProvider>(*pool_, options_.backend, provider_) : nullptr;
    Worker worker{slurm, NewBackend(slurm ? slurm : provider_)};
    while (const std::optional<Unit> unit = NextUnit()) {
      ThrowIfInterrupted();
      RunUnit(worker, *unit);
      in_order_.Finish(unit->number);
      if (const int failed = failed_starts_; failed >= kMaxFailedStarts)
        Fail("giving up: {} trials in a row had no machine or no model", failed);
    }
  }

  void RunUnit(Worker& worker, const Unit& unit) {
    RepeatFolder folder = invocation_.Folder(unit.planned->name(), unit.repeat);
    const auto task = [&] {
      return unit.planned->Get([&](const fs::path& dir) { return ReadyTask(dir, worker.backend); });
    };
    std::vector<Trial> trials;
    for (size_t i = 0; i < plan_.modes.size(); ++i) {
      const Mode& mode = plan_.modes[i];
      const Json past = folder.Has(mode.label) ? folder.Summary(mode.label) : Json();
      if (!past.is_null() && !invocation_.Redoes(PastResult(past))) {
        Report(unit, folder, past);
        continue;
      }
      Turn turn{unit, mode, task()};
      if (mode.agent.sees_solution && !turn.task->solution && unit.planned->change().empty()) continue;
      if (!past.is_null()) turn.earlier_errors = past.value("earlier_errors", 0) + 1;
      if (!past.is_null() && invocation_.model() != nullptr) invocation_.model()->WriteOff(PastResult(past).used);
      turn.margin = Announce(*turn.task, mode, unit.number * plan_.modes.size() + i + 1);
      Trial trial = RunToResult(worker, turn);
      if (IsStarved(trial)) {
        if (trial.model_use) invocation_.model()->WriteOff(trial.model_use->used);
        ++starved_;
        return;
      }
      Json result = TrialResult(*turn.task, trial);
      result.update(RecipeRecord(mode.agent));
      if (RunRecord* record = invocation_.record()) record->Commit(folder, *turn.task, trial, result, turn.entry);
      if (turn.follower) turn.follower->Finish(trial, folder.dir() / mode.label);
      Report(unit, folder, std::move(result));
      if (hooks_.on_repeat) trials.push_back(std::move(trial));
    }
    if (hooks_.on_repeat) in_order_.Post(unit.number, hooks_.on_repeat(*task(), trials, worker.backend));
  }

  // By attempts that were cut short. It was not graded, so it can wait for an invocation with a higher cap.
  bool IsStarved(const Trial& trial) {
    if (!trial.error || invocation_.model() == nullptr || invocation_.model()->lost() == Amounts()) return false;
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
    const ModelAccess* model = invocation_.model();
    const std::string spent =
        model != nullptr && position > 1 ? fmt::format(" (spent so far: {})", Dollars(model->spent().micro_usd)) : "";
    const std::string count = fmt::format("[{}/{}]", position, total_);
    bar_.Print(
        fmt::format("{} {}: {}{}{}\n", count, Printable(task.name), label, Printable(mode.agent.name, 60), spent));
    return jobs_ > 1 ? "  " + count + " " : "  ";
  }

  Trial RunToResult(Worker& worker, Turn& turn) {
    Trial trial = Attempt(worker, turn);
    for (int requeues = 0; worker.slurm && requeues < kMaxRequeues && WasRequeued(*worker.slurm, trial); ++requeues) {
      bar_.Print(turn.margin + "its job was requeued, so it starts again\n");
      if (trial.model_use) invocation_.model()->WriteOff(trial.model_use->used);
      trial = Attempt(worker, turn);
    }
    if (worker.slurm) worker.slurm->Dismiss();
    bar_.CountTrial(trial.Solved(*turn.task), trial.error.has_value());
    if (!turn.follower) bar_.Print(DescribeTrial(*turn.task, trial, turn.margin));
    const bool started = (trial.facts && !trial.model_unusable) || NeededNoMachine(trial);
    started ? failed_starts_ = 0 : ++failed_starts_;
    return trial;
  }

  static bool NeededNoMachine(const Trial& trial) {
    return trial.unfunded || trial.suite_is_broken || trial.task_changed;
  }

  // If Slurm ended the job for good, that becomes the trial's error.
  static bool WasRequeued(SlurmProvider& slurm, Trial& trial) {
    if (!trial.error || NeededNoMachine(trial) || trial.model_unusable) return false;
    const JobPool::JobEnd job_end = slurm.Inquire();
    if (!job_end.end.empty()) trial.error = job_end.end;
    return job_end.requeued;
  }

  // A fault of the machine that lists them is the trial's error, and the task's next trial tries again.
  void EnsureCases(Worker& worker, Turn& turn, Trial& trial) {
    try {
      turn.task = turn.unit.planned->Listed([&](const Task& task) {
        if (worker.slurm) trial.executor = worker.slurm->Reserve();
        const double started = Now();
        worker.backend.ExpectNext(MachineSpecOf(task));
        Task listed = WithCases(task, worker.backend, options_.time_scale, plan_.watches_state);
        bar_.Print(fmt::format("{}ran the tests on the {} to list the cases, in {:.1f} s\n", turn.margin,
                               task.solution ? "solution" : "workspace", Now() - started));
        return listed;
      });
    } catch (const std::exception& error) {
      if (worker.slurm && trial.executor.is_null()) throw;  // Slurm takes no jobs.
      trial.error = "while listing the cases: " + Printable(error.what());
      trial.machine = worker.backend.description();
    }
  }

  Trial Attempt(Worker& worker, Turn& turn) {
    ThrowIfInterrupted();
    const PlannedTask& planned = *turn.unit.planned;
    Trial trial;
    trial.mode = turn.mode.label;
    trial.task_sha256 = planned.sha256();
    trial.repeat = turn.unit.repeat;
    trial.time_scale = options_.time_scale;
    trial.watches_state = plan_.watches_state;
    trial.cross_check =
        options_.cross_check || (turn.task->HasVerifier() && plan_.cross_checks_verifiers && !options_.split_vm);
    trial.makes_ahead = options_.pool;
    trial.store_use = options_.fetch ? StoreUse::kFetch : StoreUse::kStoredOnly;
    trial.verifier.view = options_.verifier;
    trial.earlier_errors = turn.earlier_errors;
    trial.task_changed = !planned.change().empty();
    if (trial.task_changed) trial.error = planned.change();
    EnsureCases(worker, turn, trial);
    const Task& task = *turn.task;
    Agent agent = AgentForTask(turn.mode.agent, task);
    if (!plan_.completions.empty() && !trial.error)
      agent.overlay = plan_.completions.at(task.name).at(static_cast<size_t>(trial.repeat - 1)).Overlay(task);
    if (worker.slurm && !trial.error) trial.executor = worker.slurm->Reserve();
    ModelAccess* model = turn.mode.agent.may_use_model ? invocation_.model() : nullptr;
    if (model != nullptr) model->KeepLedger();
    if (RunRecord* record = invocation_.record()) turn.entry = record->Attempt(task, trial);
    Follower* follower =
        options_.follow ? &turn.follower.emplace(task, options_.screen, jobs_ > 1 ? turn.margin : "") : nullptr;
    Console console(task, trial, plan_.run, invocation_.events(), turn.margin, bar_, follower);
    for (Backend* backend : {&worker.backend, worker.backend.scorers()}) {
      if (backend != nullptr) backend->ExpectNext(MachineAfter(turn));
    }
    RunTrial(worker.backend, task, agent, trial, model, &console);
    return trial;
  }

  const RunOptions& options_;
  Plan& plan_;
  const RunHooks& hooks_;
  RunPolicies policies_;
  std::shared_ptr<MachineProvider> provider_;
  PlanSummary summary_;
  Invocation invocation_;
  size_t total_;
  size_t jobs_ = 1;
  bool makes_ahead_ = false;
  StagedFolders folders_;  // Of all agents and tasks.
  std::optional<JobPool> pool_;

  std::mutex mutex_;  // For `next_`.
  Unit next_;
  std::atomic<int> failed_starts_ = 0;
  std::atomic<size_t> starved_ = 0;
  InOrder in_order_;
  ProgressBar bar_;
  RunOutcome outcome_;  // While the workers run, only the effects in `in_order_` touch it.
};

}  // namespace

int RunOutcome::Finish(const RunOptions& options, const std::string& tables, const std::string& summary) const {
  const std::string ending = summary + (head.empty() ? "" : "Ledger head: " + head + "\n");
  options.json ? fmt::print(stderr, "{}", ending) : PrintResult(tables + ending);
  if (lost_events != 0) fmt::print(stderr, "proctor: events that could not be written to --events: {}\n", lost_events);
  return errors != 0 || unstamped || lost_events != 0 ? kExitFault : 0;
}

RunOutcome RunAll(const RunOptions& options, Plan& plan, const RunHooks& hooks) {
  CheckSweepOptions(options);
  return Loop(options, plan, hooks).Run();
}

}  // namespace proctor
