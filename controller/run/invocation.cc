#include "controller/run/invocation.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/real_path.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/run/mode_models.h"
#include "controller/run/progress.h"
#include "controller/run/run_spec.h"
#include "controller/signing/stamp.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void MakeRunFolder(const fs::path& run) {
  std::error_code error;
  fs::create_directories(run, error);
  if (error || ::access(run.c_str(), W_OK) != 0) {
    Reject("{}: cannot write the run folder: {}", run.native(), error ? error.message() : "permission denied");
  }
}

// The ledger's first entry holds the run's spec, and a line that is too long could never be read again.
void RefuseOversizedPlan(const Json& spec) {
  constexpr size_t kRestOfEntryBytes = size_t{1} << 20;
  if (const size_t bytes = DumpJson(spec).size(); bytes > kMaxLedgerLineBytes - kRestOfEntryBytes) {
    Reject(
        "the plan is too large to record: its {} tasks take {:.1f} MiB in the ledger, where {} MiB fit. Split the run",
        spec.at("tasks").size(), static_cast<double>(bytes) / (1 << 20),
        (kMaxLedgerLineBytes - kRestOfEntryBytes) >> 20);
  }
}

std::optional<RunCaps> CapsOf(const RunOptions& options, const Plan& plan) {
  if (!plan.uses_model) return std::nullopt;
  const auto users = std::ranges::count_if(plan.modes, [](const Mode& mode) { return mode.agent.may_use_model; });
  return PlanCaps(options.model, users * static_cast<int64_t>(TrialsOfAMode(options, plan)));
}

}  // namespace

Invocation::NewFolder::~NewFolder() {
  if (!path.empty()) ::rmdir(path.c_str());
}

Invocation::Invocation(const RunOptions& options, const Plan& plan, const RunPolicies& policies,
                       const PlanSummary& summary)
    : options_(options), plan_(plan), summary_(summary) {
  if (!options_.tsa.empty()) CheckAuthorityUrl(options_.tsa);
  if (!options_.tsa.empty() && plan_.run.empty()) Reject("--tsa needs --out");
  if (!options_.signing_key.empty()) key_ = SigningKey::Load(options_.signing_key);
  const ModeModels models = AssignModels(options_.model, plan_);
  const std::optional<RunCaps> caps = CapsOf(options_, plan_);
  if (!plan_.run.empty()) {
    spec_ = RunSpecOf(options_, plan_, policies, summary, caps);
    RefuseOversizedPlan(spec_);
    CheckHeadCheckpoint();
    if (!fs::exists(plan_.run)) made_.path = plan_.run;
    MakeRunFolder(plan_.run);
    hold_ = HoldRunFolder(plan_.run, /*alone=*/options_.sweep.resume);
  }
  if (options_.sweep.resume) FindPast();
  events_.emplace(options_.events);
  if (caps) OpenModel(models, *caps);
}

void Invocation::CheckHeadCheckpoint() {
  const std::string problem = HeadCheckpoint::Problem();
  has_checkpoint_ = problem.empty();
  if (has_checkpoint_) return;
  if (options_.sweep.resume)
    Reject("--resume must be able to tell if a ledger was cut: {}. Set XDG_STATE_HOME to a folder of yours", problem);
  fmt::print(stderr, "proctor: warning: this run cannot be resumed: {}\n", Printable(problem));
}

// A folder in which no run has begun is a fresh start, so that one command line does for every invocation.
void Invocation::FindPast() {
  if (!key_) key_ = OwnSigningKey();
  const std::vector<PastRun>& runs = history_.emplace(plan_.run, *key_).runs();
  auto past = std::ranges::find_if(
      runs, [&](const PastRun& run) { return DifferenceInRunSpec(run.begin.at("plan"), spec_).empty(); });
  if (past == runs.end()) {
    past = std::ranges::find_if(runs, [&](const PastRun& run) {
      return run.begin.at("plan").at("repeats").contains(TaskName(plan_.tasks.at(0)));
    });
  }
  if (!runs.empty()) RequireSameRunSpec(past_.emplace(past != runs.end() ? *past : runs.front()));
  for (const fs::path& dir : plan_.tasks) {
    history_->RefuseOthers(past_ ? past_->id : "", TaskName(dir), Repeats(options_, plan_, dir));
  }
  history_->ClearLeftovers();
}

std::vector<std::string> Invocation::RequireSameRunSpec(const PastRun& past) const {
  Json before = past.begin.at("plan");
  if (!before.contains("tasks"))
    Reject("cannot resume {}: the release that began it did not record its terms", plan_.run.native());
  if (!past.begin.value("witnessed", true))
    Reject("cannot resume {}: its last entry was not kept aside, so it may have been cut", plan_.run.native());
  std::vector<std::string> upgraded = UpgradePolicies(before, spec_, summary_);
  const std::string difference = DifferenceInRunSpec(before, spec_);
  if (!difference.empty()) Reject("cannot resume {} with another plan: {}", plan_.run.native(), difference);
  return upgraded;
}

void Invocation::OpenModel(const ModeModels& models, const RunCaps& caps) {
  const std::string id = past_ ? past_->begin.at("budget").at("run").get<std::string>() : RandomHex(kIdBytes);
  const bool shared = !options_.model.shared_relay.empty();
  if (past_ && past_->begin["budget"].at("shared") != shared)
    Reject("cannot resume {}: its spending is known only to {}", plan_.run.native(),
           shared ? "its own relay" : "its --relay");
  const auto may_have_spent = [&](const Mode& mode) {
    return mode.agent.may_use_model && past_->modes_attempted.contains(mode.label);
  };
  const fs::path ledger = ModelAccess::LedgerFile(plan_.run, id);
  if (past_ && !shared && std::ranges::any_of(plan_.modes, may_have_spent) && !fs::exists(ledger))
    Reject("cannot resume: {} is missing, and with it what the run has spent", ledger.native());
  const PastModels recorded =
      past_ ? PastModels{ModelsInSpec(past_->begin.at("plan").at("model")), past_->finished} : PastModels();
  ShowBudget(model_.emplace(options_.model, models, caps, plan_.run, id, recorded), caps);
}

void Invocation::Begin() {
  if (plan_.run.empty()) return;
  if (!key_) key_ = OwnSigningKey();
  AddAgentsToRunSpec(plan_, spec_);
  spec_["model"] = model_ ? ModelSpec(*model_) : Json();
  RefuseOversizedPlan(spec_);
  Json begin = {{"plan", spec_}, {"writes", FilesWritten()}};
  if (!has_checkpoint_) begin["witnessed"] = false;
  if (model_) begin["budget"] = {{"run", model_->run_id()}, {"shared", model_->ledger().empty()}};
  if (past_) {
    for (const std::string& change : RequireSameRunSpec(*past_))
      fmt::print(stderr, "proctor: warning: the remaining trials get {}\n", change);
    if (model_) {
      const Amounts tallied = model_->Tally(/*close=*/!past_->finished);
      if (Excess(past_->confirmed, tallied) != nullptr)
        Reject("cannot resume {}: the relay's ledger has less than its trials have spent", plan_.run.native());
      begin["tallied"] = tallied;  // So that the next invocation can tell if it is forgotten.
    }
    begin["sitting"] = past_->begin.value("sitting", 1) + 1;
  }
  // A run that is whole keeps its head, which somebody may have pinned.
  if (!past_ || !past_->finished || TrialsDone() != past_->results.size() || !(options_.tsa.empty() || past_->stamped))
    record_.emplace(plan_.run, key_.value(), past_ ? past_->id : RandomHex(8), std::move(begin));
  if (!past_) return;
  if (record_) history_.value().Recover(*past_, *record_, key_.value());
  if (model_) model_->Resume(past_->Billed(), /*close=*/record_.has_value());
  fmt::print(stderr, "proctor: resuming: {} of {} trials are done\n", TrialsDone(), spec_["trials"].dump());
}

bool Invocation::Redoes(const PastResult& result) const {
  return result.is_error && (options_.sweep.retry_errors || (!result.ran && result.used == Amounts()));
}

size_t Invocation::TrialsDone() const {
  if (!past_) return 0;
  return static_cast<size_t>(
      std::ranges::count_if(past_->results, [&](const auto& item) { return !Redoes(item.second); }));
}

// By name: the files beside the ledger that grow while the run goes on.
std::set<std::string> Invocation::FilesWritten() const {
  std::set<std::string> names =
      past_ ? past_->begin.at("writes").get<std::set<std::string>>() : std::set<std::string>();
  if (model_ && !model_->ledger().empty()) {
    const std::string budget = model_->ledger().filename();
    names.insert({budget, budget + "-wal"});
  }
  if (!options_.events.empty() && RealPath(options_.events).parent_path() == RealPath(plan_.run))
    names.insert(RealPath(options_.events).filename());
  return names;
}

RepeatFolder Invocation::Folder(const std::string& task, int64_t repeat) const {
  return past_ ? history_.value().Folder(task, repeat) : RepeatFolder(EvidenceDir(plan_.run, task, repeat));
}

void Invocation::Finalize(RunEnding ending, RunOutcome& outcome) {
  outcome.lost_events = events_.value().lost();
  const std::set<std::string> written = FilesWritten();
  const fs::path budget = model_ ? model_->ledger() : "";
  if (model_) {
    ending.spent = model_->spent();
    outcome.lost_micro_usd = model_->lost().micro_usd;
  }
  model_.reset();  // Its ledger is final only now.
  std::map<std::string, Json> records;
  if (plan_.conclude && ending.outcome == "finished") records = plan_.conclude(outcome.errors);
  if (history_) outcome.head = history_->head();
  if (!record_) return;
  // Whoever can read the evidence needs it to verify.
  if (fs::exists(budget)) fs::permissions(budget, fs::status(plan_.run / kLedgerFile).permissions());
  for (const std::string& name : written) {
    if (fs::is_regular_file(plan_.run / name)) ending.files.push_back(plan_.run / name);
  }
  for (const auto& [name, record] : records)
    ReplaceFile(ending.files.emplace_back(plan_.run / name), DumpJson(record, 1) + "\n");
  const std::string failure = record_->End(ending);
  outcome.head = record_->head();
  outcome.unstamped = !failure.empty();
  if (outcome.unstamped)
    fmt::print(stderr, "proctor: the run is signed, but --tsa gave no time stamp: {}\n", Printable(failure));
}

}  // namespace proctor
