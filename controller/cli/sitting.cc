#include "controller/cli/sitting.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/progress.h"
#include "controller/cli/terms.h"
#include "controller/seal/durable.h"
#include "controller/seal/stamp.h"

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

Fd OpenEventStream(const std::string& path) {
  if (path.empty()) return {};
  Fd stream(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!stream) Reject("{}: {}", path, std::strerror(errno));
  return stream;
}

std::optional<RunCaps> CapsOf(const Options& options, const Plan& plan) {
  if (!plan.uses_model) return std::nullopt;
  const auto users = std::ranges::count_if(plan.modes, [](const Mode& mode) { return mode.agent.may_use_model; });
  return PlanCaps(options.model, users * static_cast<int64_t>(TrialsOfAMode(options, plan)));
}

}  // namespace

Sitting::NewFolder::~NewFolder() {
  if (!path.empty()) ::rmdir(path.c_str());
}

Sitting::Sitting(const Options& options, const Plan& plan, const RunPolicies& policies, const PlanSurvey& survey)
    : options_(options), plan_(plan) {
  if (!options_.tsa.empty()) CheckAuthorityUrl(options_.tsa);
  if (!options_.tsa.empty() && plan_.run.empty()) Reject("--tsa needs --out");
  if (!options_.signing_key.empty()) key_ = SigningKey::Load(options_.signing_key);
  const std::optional<RunCaps> caps = CapsOf(options_, plan_);
  if (!plan_.run.empty()) {
    terms_ = TermsOf(options_, plan_, policies, survey, caps);
    if (!fs::exists(plan_.run)) made_.path = plan_.run;
    MakeRunFolder(plan_.run);
    hold_ = HoldRunFolder(plan_.run, /*alone=*/options_.sweep.resume);
  }
  if (options_.sweep.resume) FindPast();
  events_ = OpenEventStream(options_.events);
  if (caps) OpenModel(*caps);
}

// A folder in which no run has begun is a fresh start, so that one command line does for every sitting.
void Sitting::FindPast() {
  if (!key_) key_ = OwnSigningKey();
  const std::vector<PastRun>& runs = history_.emplace(plan_.run, *key_).runs();
  auto past = std::ranges::find_if(
      runs, [&](const PastRun& run) { return DifferenceInTerms(run.begin.at("plan"), terms_).empty(); });
  if (past == runs.end()) {
    past = std::ranges::find_if(runs, [&](const PastRun& run) {
      return run.begin.at("plan").at("repeats").contains(TaskName(plan_.tasks.at(0)));
    });
  }
  if (!runs.empty()) RequireSameTerms(past_.emplace(past != runs.end() ? *past : runs.front()));
  for (const fs::path& dir : plan_.tasks) {
    history_->RefuseOthers(past_ ? past_->id : "", TaskName(dir), Repeats(options_, plan_, dir));
  }
  history_->ClearLeftovers();
}

void Sitting::RequireSameTerms(const PastRun& past) const {
  const Json& before = past.begin.at("plan");
  if (!before.contains("tasks"))
    Reject("cannot resume {}: the release that began it did not record its terms", plan_.run.native());
  const std::string difference = DifferenceInTerms(before, terms_);
  if (!difference.empty()) Reject("cannot resume {} with another plan: {}", plan_.run.native(), difference);
}

void Sitting::OpenModel(const RunCaps& caps) {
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
  ShowBudget(model_.emplace(options_.model, caps, plan_.run, id), caps);
}

void Sitting::Begin(const std::optional<AgentFolder>& agent_folder) {
  if (plan_.run.empty()) return;
  if (!key_) key_ = OwnSigningKey();
  terms_["agent_dir_sha256"] = agent_folder ? Json(agent_folder->sha256) : Json();
  terms_["model"] = model_ ? ModelTerms(*model_) : Json();
  Json begin = {{"plan", terms_}, {"writes", FilesWritten()}};
  if (model_) begin["budget"] = {{"run", model_->run_id()}, {"shared", model_->ledger().empty()}};
  if (past_) {
    RequireSameTerms(*past_);
    if (model_) {
      const Amounts tallied = model_->Tally(/*close=*/!past_->finished);
      if (Excess(past_->confirmed, tallied) != nullptr)
        Reject("cannot resume {}: the relay's ledger has less than its trials have spent", plan_.run.native());
      begin["tallied"] = tallied;  // So that the next sitting can tell if it is forgotten.
    }
    begin["sitting"] = past_->begin.value("sitting", 1) + 1;
  }
  // A run that is whole keeps its head, which somebody may have pinned.
  if (!past_ || !past_->finished || !(options_.tsa.empty() || past_->stamped))
    record_.emplace(plan_.run, key_.value(), past_ ? past_->id : RandomHex(8), std::move(begin));
  if (!past_) return;
  if (record_) history_.value().Recover(*past_, *record_, key_.value());
  if (model_) model_->Resume(past_->billed, /*close=*/record_.has_value());
  fmt::print(stderr, "proctor: resuming: {} of {} trials are done\n", past_->trials, terms_["trials"].dump());
}

// By name: the files beside the ledger that grow while the run goes on.
std::set<std::string> Sitting::FilesWritten() const {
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

RepeatFolder Sitting::Folder(const std::string& task, int64_t repeat) const {
  return past_ ? history_.value().Folder(task, repeat) : RepeatFolder(EvidenceDir(plan_.run, task, repeat));
}

void Sitting::Seal(RunEnding ending, RunOutcome& outcome) {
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
