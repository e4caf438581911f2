#include "controller/cli/run_loop.h"

#include <fcntl.h>

#include <cstring>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/console.h"
#include "controller/cli/progress.h"
#include "controller/cli/table.h"
#include "controller/evidence/records.h"
#include "controller/evidence/run_record.h"
#include "controller/seal/durable.h"
#include "controller/seal/stamp.h"
#include "host-shim/interrupt.h"
#include "host-shim/relay/secret.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFailedStarts = 3;

void MakeRunFolder(const fs::path& run) {
  std::error_code error;
  fs::create_directories(run, error);
  if (error || ::access(run.c_str(), W_OK) != 0) {
    Reject("{}: cannot write the run folder: {}", run.native(), error ? error.message() : "permission denied");
  }
}

Fd OpenEventStream(const std::string& path) {
  if (path.empty()) return {};
  Fd stream(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!stream) Reject("{}: {}", path, std::strerror(errno));
  return stream;
}

class Loop {
 public:
  Loop(const Options& options, Plan& plan)
      : options_(options),
        plan_(plan),
        policies_(options.policy, options.runner_policy, options.trust_task_policy),
        backend_(options.backend),
        total_(plan.modes.size() * TrialsOfAMode(options, plan)) {
    Prepare();
  }

  RunOutcome Run(const OnRepeat& on_repeat) {
    try {
      for (const fs::path& dir : plan_.tasks) RunTask(dir, on_repeat);
    } catch (const Interrupted&) {
      if (model_) fmt::print(stderr, "proctor: the run has spent at most {}\n", Dollars(model_->spent_micro_usd()));
      SealEarly("interrupted");
      throw;
    } catch (const std::exception&) {
      SealEarly("failed");
      throw;
    }
    if (record_) Seal({.tsa = options_.tsa});
    return outcome_;
  }

 private:
  // The relay comes before the image, so that a bad key shows at once and the image's scripts never inherit one.
  void Prepare() {
    const std::vector<Needs> needs = CheckPlan(options_, plan_, policies_, backend_.is_local());
    if (!options_.tsa.empty()) CheckAuthorityUrl(options_.tsa);
    if (!options_.tsa.empty() && plan_.run.empty()) Reject("--tsa needs --out");
    std::optional<SigningKey> key;
    if (!options_.signing_key.empty()) key = SigningKey::Load(options_.signing_key);
    const bool existed = fs::exists(plan_.run);
    try {
      if (!plan_.run.empty()) MakeRunFolder(plan_.run);
      events_ = OpenEventStream(options_.events);
      if (plan_.uses_model) {
        const auto users =
            std::ranges::count_if(plan_.modes, [](const Mode& mode) { return mode.agent.may_use_model; });
        const RunCaps caps = PlanCaps(options_.model, users * static_cast<int64_t>(TrialsOfAMode(options_, plan_)));
        ShowBudget(model_.emplace(options_.model, caps, plan_.run), caps);
      }
      ForgetKeyVariables();
      if (!options_.agent_dir.empty()) BringAgentFolder();
      if (!key && !plan_.run.empty()) key = OwnSigningKey();
      for (const Needs& item : needs) backend_.Prepare(item);
      if (!plan_.run.empty()) record_.emplace(plan_.run, key.value(), Intent());
    } catch (...) {
      model_.reset();
      std::error_code not_empty;
      if (!existed) fs::remove(plan_.run, not_empty);
      throw;
    }
  }

  void BringAgentFolder() {
    const AgentFolder folder = StageAgentFolder(options_.agent_dir, Secrets(options_, plan_));
    backend_.Bring(folder);
    for (Mode& mode : plan_.modes) {
      if (mode.agent.name.starts_with("cmd:")) mode.agent.folder = folder;
    }
  }

  Json Intent() const {
    Json intent = {{"trials", total_}};
    for (const Mode& mode : plan_.modes) intent["modes"].push_back({{"mode", mode.label}, {"agent", mode.agent.name}});
    for (const fs::path& dir : plan_.tasks) intent["repeats"][TaskName(dir)] = Repeats(options_, plan_, dir);
    return intent;
  }

  void RunTask(const fs::path& dir, const OnRepeat& on_repeat) {
    Task task = LoadTask(dir, policies_);
    for (int64_t repeat = 1; repeat <= Repeats(options_, plan_, dir); ++repeat) {
      std::vector<Trial> trials;
      for (Mode& mode : plan_.modes) {
        ++count_;
        if (mode.agent.sees_solution && !task.solution) continue;
        Json line = ResultLine(task, trials.emplace_back(RunOne(task, mode, repeat)));
        line["evidence"] = record_ ? Json(record_->Commit(task, trials)) : Json();
        if (options_.json) PrintResult(DumpJson(line) + "\n");
      }
      on_repeat(task, trials, backend_);
      if (failed_starts_ >= kMaxFailedStarts)
        Fail("giving up: {} trials in a row had no machine or no model", failed_starts_);
    }
  }

  void Seal(RunEnding ending) {
    const fs::path budget = model_ ? model_->ledger() : "";
    model_.reset();  // Its ledger is final only now. Whoever can read the evidence needs it to verify.
    if (fs::exists(budget)) fs::permissions(budget, fs::status(plan_.run / kLedgerFile).permissions());
    for (const fs::path& file : {budget, fs::path(budget.native() + "-wal"), fs::path(options_.events)}) {
      if (fs::is_regular_file(file) && RealPath(file).parent_path() == RealPath(plan_.run))
        ending.files.push_back(file);
    }
    if (plan_.conclude && ending.outcome == "finished") {
      for (const auto& [name, record] : plan_.conclude(outcome_.errors)) {
        ReplaceFile(ending.files.emplace_back(plan_.run / name), DumpJson(record, 1) + "\n");
      }
    }
    const std::string failure = record_->End(ending);
    outcome_.head = record_->head();
    outcome_.unstamped = !failure.empty();
    if (outcome_.unstamped)
      fmt::print(stderr, "proctor: the run is signed, but --tsa gave no time stamp: {}\n", Printable(failure));
  }

  // The error that brought us here matters more than one of this.
  void SealEarly(const char* outcome) try {
    if (!record_) return;
    Seal({.outcome = outcome});
    fmt::print(stderr, "proctor: the ledger's head is {}\n", outcome_.head);
  } catch (const std::exception& error) {
    fmt::print(stderr, "proctor: the ledger has no last entry, so `verify` needs --allow-unfinished: {}\n",
               Printable(error.what()));
  }

  Trial RunOne(Task& task, Mode& mode, int64_t repeat) {
    ThrowIfInterrupted();
    const std::string label = plan_.modes.size() > 1 && mode.label != mode.agent.name ? mode.label + "=" : "";
    const std::string spent =
        model_ && count_ > 1 ? fmt::format(" (spent so far: {})", Dollars(model_->spent_micro_usd())) : "";
    fmt::print(stderr, "[{}/{}] {}: {}{}{}\n", count_, total_, Printable(task.name), label,
               Printable(mode.agent.name, 60), spent);
    if (!plan_.completions.empty()) {
      mode.agent.overlay = plan_.completions.at(task.name).at(static_cast<size_t>(repeat - 1)).Overlay(task);
    }
    Trial trial;
    trial.mode = mode.label;
    trial.repeat = repeat;
    trial.time_scale = options_.time_scale;
    trial.watches_state = plan_.watches_state;
    if (record_) record_->Attempt(task, trial);
    Console console(task, trial, plan_.run, events_);
    RunTrial(backend_, task, mode.agent, trial, model_ && mode.agent.may_use_model ? &*model_ : nullptr, &console);
    ShowProgress(task, trial);
    outcome_.errors += trial.error ? 1U : 0U;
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
  std::optional<RunRecord> record_;
  size_t total_;
  size_t count_ = 0;
  RunOutcome outcome_;
  int failed_starts_ = 0;
};

}  // namespace

int RunOutcome::Finish(const Options& options, const std::string& tables, const std::string& summary) const {
  const std::string ending = summary + (head.empty() ? "" : "Ledger head: " + head + "\n");
  options.json ? fmt::print(stderr, "{}", ending) : PrintResult(tables + ending);
  return errors != 0 || unstamped ? kExitFault : 0;
}

RunOutcome RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat) {
  return Loop(options, plan).Run(on_repeat);
}

}  // namespace proctor
