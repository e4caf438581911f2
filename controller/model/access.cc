#include "controller/model/access.h"

#include "common/base/clock.h"
#include "common/host/interrupt.h"
#include "common/host/secret.h"
#include "common/model/api.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "common/wire/protocol.h"

namespace proctor {
namespace {

constexpr int64_t kDefaultRunMicroUsd = 1'000'000;
constexpr Amounts kDefaultTrialCaps = {.calls = 1000, .input_tokens = 100'000'000, .output_tokens = 10'000'000};
constexpr Demand kSmallCall = {.input_tokens = 4000, .output_tokens = 1000, .least_output_tokens = 1000};
constexpr int kLookAgainMs = 10;
constexpr size_t kMaxAnsweringNames = 8;

// A trial that only `lost` spending keeps from its caps may try with what is `left`.
Amounts CapsToAsk(Amounts caps, const Amounts& left, const Amounts& lost) {
  if (Excess(caps, left + lost) != nullptr) return caps;
  for (const Dimension& dimension : kDimensions) {
    if (left.*dimension.member > 0) caps.*dimension.member = std::min(caps.*dimension.member, left.*dimension.member);
  }
  return caps;
}

}  // namespace

RunCaps PlanCaps(const ModelOptions& options, int64_t trials) {
  RunCaps caps;
  for (size_t i = 0; i < kDimensions.size(); ++i) {
    const auto member = kDimensions.at(i).member;
    std::optional<int64_t> run = options.run_caps.at(i);
    std::optional<int64_t> trial = options.trial_caps.at(i);
    if (run && trial && *trial > *run)
      Reject("--trial-{0} is more than --{0}, so no trial could start", kCapNames.at(i));
    if (!run && !trial && i == kMoney) run = kDefaultRunMicroUsd;
    if (run && !trial && *run != 0 && *run < trials)
      Reject("--{} is too little for {} trials", kCapNames.at(i), trials);
    const int64_t share = trial.value_or(run ? *run / trials : kDefaultTrialCaps.*member);
    caps.trial.*member = share;
    caps.run.*member = run.value_or(share > kMaxAmount / trials ? kMaxAmount : share * trials);
  }
  caps.trial.calls = std::min(caps.trial.calls, kMaxTrialCalls);
  return caps;
}

ModelAccess::ModelAccess(const ModelOptions& options, const ModeModels& modes, const RunCaps& caps,
                         const std::filesystem::path& run_folder, std::string run_id, const PastModels& past)
    : run_id_(std::move(run_id)), caps_(caps), map_models_(options.map_models) {
  if (options.shared_relay.empty()) {
    std::vector<std::string> names;
    for (const auto& [label, name] : modes) names.push_back(name);
    RelaySettings settings;
    settings.models = ResolveModels(options, names, past);
    settings.ledger = ledger_ = LedgerFile(run_folder, run_id_);
    ledger_is_used_ = std::filesystem::exists(ledger_);
    relay_.emplace(std::move(settings));
  } else {
    relay_.emplace(options.shared_relay, ReadSecretFile(options.shared_secret_file));
  }
  FindModels(modes);
  if (!options.run_caps.at(kMoney) && !options.trial_caps.at(kMoney)) RequireOneCall();
}

void ModelAccess::FindModels(const ModeModels& modes) {
  const Json& description = relay_.value().description();
  if (map_models_ && !description.contains("models")) Reject("--map-models: the relay is too old for it");
  const Json served = description.value("models", Json::array({description}));
  std::vector<std::string> names;
  for (const Json& item : served) {
    names.push_back(item.at("model").get<Model>().FullName());
    if (item.value("side", false)) side_models_.push_back(item);
  }
  for (const auto& [label, name] : modes) {
    const auto found = name.empty() ? names.begin() : std::ranges::find(names, name);
    if (found == names.end()) Reject("{} is not to be had: the relay serves {}", name, Join(names, ", "));
    modes_[label] = served.at(static_cast<size_t>(found - names.begin()));
  }
}

void ModelAccess::RequireOneCall() {
  for (const auto& [label, description] : modes_) {
    const auto model = description.at("model").get<Model>();
    if (caps_.trial.micro_usd >= std::min(caps_.run.micro_usd, WorstCase(model.price, kSmallCall, {}).micro_usd))
      continue;
    relay_.reset();
    std::error_code ignored;
    if (!ledger_is_used_) std::filesystem::remove(ledger_, ignored);
    Reject(
        "the default budget leaves each trial {}, too little for one call to {}; set --budget-usd or "
        "--trial-budget-usd",
        Dollars(caps_.trial.micro_usd), model.FullName());
  }
}

ModelAccess::~ModelAccess() {
  relay_.reset();
  std::error_code ignored;
  if (!ledger_is_used_) std::filesystem::remove(ledger_, ignored);
}

std::filesystem::path ModelAccess::LedgerFile(const std::filesystem::path& run_folder, const std::string& run_id) {
  return run_folder / fmt::format("ledger-{}.sqlite", run_id.substr(0, 8));
}

Amounts ModelAccess::Tally(bool close) {
  return relay_.value().Call("tally", {{"run", run_id_}, {"close", close}}).at("used").get<Amounts>();
}

void ModelAccess::Resume(const Amounts& billed, bool close) {
  const Amounts spent = Tally(close);
  const std::scoped_lock lock(mutex_);
  books_.spent = spent;
  for (const Dimension& dimension : kDimensions)
    books_.lost.*dimension.member = std::max<int64_t>((spent - billed).*dimension.member, 0);
}

void ModelAccess::WriteOff(const Amounts& used) {
  const std::scoped_lock lock(mutex_);
  books_.lost = books_.lost + used;
}

// An alias or a router can put another model behind a name, and then the run's scores are not of one model.
std::vector<std::string> ModelAccess::NoteAnswers(const Json& records) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> warnings;
  for (const Json& record : records) {
    if (!record.contains("answered_by")) continue;
    const auto model = record.at("model").get<std::string>();
    const auto name = record["answered_by"].get<std::string>();
    std::set<std::string>& earlier = answered_as_[model];
    if (earlier.size() == kMaxAnsweringNames || earlier.contains(name)) continue;
    if (!earlier.empty()) {
      warnings.push_back(fmt::format("the model that answers for {} changed from {} to {}", model,
                                     Join({earlier.begin(), earlier.end()}, " or "), name));
    }
    earlier.insert(name);
  }
  return warnings;
}

ModelAccess::Books ModelAccess::Snapshot() const {
  const std::scoped_lock lock(mutex_);
  return books_;
}

// One at a time, so that a refusal with no lease open is final.
Amounts ModelAccess::Open(TrialGrant grant) {
  const std::scoped_lock turn(opening_);
  for (;;) {
    const Books before = Snapshot();
    if (before.open == 0) grant.caps = CapsToAsk(grant.caps, caps_.run - before.spent, before.lost);
    try {
      relay_.value().Call("open", grant);
      break;
    } catch (const BudgetUnavailable&) {
      if (before.open == 0) throw;
    }
    while (Snapshot().open == before.open) WaitFor({}, kLookAgainMs);
  }
  const std::scoped_lock lock(mutex_);
  ++books_.open;
  return grant.caps;
}

void ModelAccess::Settle(const Amounts& used) {
  const std::scoped_lock lock(mutex_);
  books_.spent = books_.spent + used;
  --books_.open;
}

ModelLease::ModelLease(ModelAccess& access, const std::string& mode, bool map_models, double seconds,
                       std::optional<ModelUse>& use)
    : access_(access),
      use_(use),
      model_(access.modes_.at(mode).at("model").get<Model>()),
      trial_id_(RandomHex(kIdBytes)),
      token_("proctor-" + RandomHex(24)) {
  RunCaps caps = access_.caps_;
  caps.trial = access_.Open({access_.run_id_, caps.run, trial_id_, caps.trial, Sha256Hex(token_),
                             static_cast<int64_t>(seconds), model_.FullName(), map_models || access_.map_models_});
  expires_at_ = Now() + seconds - 2;  // The relay counts in whole seconds.
  use_ = ModelUse{access_.modes_.at(mode), caps, /*complete=*/false, caps.trial};
  use_->short_funded = caps.trial != access_.caps_.trial;
  for (const Json& side : access_.side_models_) use_->side_models.push_back(side.at("model").get<Model>());
}

ModelLease::~ModelLease() {
  try {
    Close(/*timeout_sec=*/2);
  } catch (...) {
    // `use` says that the bill is unknown, and the token lapses by itself.
  }
}

std::map<std::string, std::string> ModelLease::Environment() const {
  const bool replay = model_.provider == kReplay;
  std::map<std::string, std::string> variables = {{"PROCTOR_MODEL", replay ? model_.provider : model_.name},
                                                  {"PROCTOR_API", model_.api}};
  for (const Provider& provider : kProviders) {
    const bool has_side_model = std::ranges::count(use_.value().side_models, provider.name, &Model::provider) != 0;
    if (!replay && provider.name != model_.provider && !has_side_model) continue;
    variables[provider.base_url_variable] = fmt::format("http://127.0.0.1:{}{}", kEndpointPort, provider.base_path);
    variables[provider.litellm_variable] = fmt::format("http://127.0.0.1:{}{}", kEndpointPort, provider.litellm_path);
    for (const char* name : provider.key_variables) {
      if (name != nullptr) variables[name] = token_;
    }
  }
  return variables;
}

ModelLease::State ModelLease::Ask() {
  const double started = Now();
  const Json status = relay().Call("status", {{"trial", trial_id_}});
  use_.value().longest_stall_sec = std::max(use_->longest_stall_sec, Now() - started);
  used_ = status.value("used", used_);
  if (status.at("exhausted") == "") return State::kFunded;
  return status.at("open_calls") == 0 ? State::kExhausted : State::kFinishing;
}

Json ModelLease::Records(size_t skipped) {
  const double started = Now();
  const std::shared_ptr<void> afterwards(nullptr, [&](void* /*nothing*/) {
    use_.value().longest_stall_sec = std::max(use_.value().longest_stall_sec, Now() - started);
  });
  return relay().Call("records", {{"trial", trial_id_}, {"skip", skipped}}).at("records");
}

void ModelLease::Close(double timeout_sec) {
  if (std::exchange(closed_, true)) return;
  expired_ = Now() > expires_at_;
  ModelUse& use = use_.value();
  // Without a bill, the trial counts at its caps.
  const std::shared_ptr<void> settle(nullptr, [&](void* /*nothing*/) { access_.Settle(use.used); });
  Json bill = relay().Call("close", {{"trial", trial_id_}}, timeout_sec);
  use.used = bill.at("used").get<Amounts>();
  use.exhausted = bill.at("exhausted").get<std::string>();
  use.refused = bill.at("refused").get<int64_t>();
  use.outage = bill.value("outage", "");
  use.records = std::move(bill.at("records"));
  use.complete = true;
  use.warnings = access_.NoteAnswers(use.records);
}

}  // namespace proctor
