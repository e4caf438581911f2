#include "controller/model/access.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/model/api.h"
#include "common/wire/protocol.h"
#include "controller/model/prices.h"
#include "host-shim/interrupt.h"
#include "host-shim/relay/secret.h"

namespace proctor {
namespace {

constexpr int64_t kDefaultRunMicroUsd = 1'000'000;
constexpr Amounts kDefaultTrialCaps = {.calls = 1000, .input_tokens = 100'000'000, .output_tokens = 10'000'000};
constexpr Demand kSmallCall = {.input_tokens = 4000, .output_tokens = 1000, .least_output_tokens = 1000};
constexpr double kLongestStallSec = 5;
constexpr int kLookAgainMs = 10;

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

std::string ModelFault(const ModelUse& use, bool requests_are_ours, bool timed_out) {
  if (timed_out && use.longest_stall_sec > kLongestStallSec) {
    return fmt::format("the relay stood still for {:.0f} s, and the agent ran out of time", use.longest_stall_sec);
  }
  bool answered = false;
  const Json* last = nullptr;
  for (const Json& record : use.records) {
    if (record.at("outcome") == "refused" || record.contains("abandoned") || !record.contains("status")) continue;
    if (record.at("status") == 200 && record.value("counts", false)) continue;
    answered = answered || record.at("status") == 200;
    last = &record;
  }
  if (last == nullptr) return "";
  const std::string cause = last->value("error", "");
  if (answered) return last->contains("unusable") ? "the model was lost: " + cause : "";
  const int status = last->at("status").get<int>();
  const bool bad_request = (status == 400 || status == 413 || status == 422) && !last->contains("unusable");
  return bad_request && !requests_are_ours ? "" : "no call reached the model: " + cause;
}

ModelAccess::ModelAccess(const ModelOptions& options, const RunCaps& caps, const std::filesystem::path& run_folder,
                         std::string run_id)
    : run_id_(std::move(run_id)), caps_(caps) {
  if (options.shared_relay.empty()) {
    RelaySettings settings = ResolveSettings(options);
    settings.ledger = ledger_ = LedgerFile(run_folder, run_id_);
    ledger_is_used_ = std::filesystem::exists(ledger_);
    relay_.emplace(std::move(settings));
  } else {
    relay_.emplace(options.shared_relay, ReadSecretFile(options.shared_secret_file));
  }
  model_ = relay_->description().at("model").get<Model>();
  const std::string served = model_.provider + "/" + model_.name;
  if (!options.model.empty() && CanonicalModelName(options.model) != served) {
    Reject("--model {}: the relay serves {}", options.model, served);
  }
  const bool is_default = !options.run_caps.at(kMoney) && !options.trial_caps.at(kMoney);
  if (is_default &&
      caps.trial.micro_usd < std::min(caps.run.micro_usd, WorstCase(model_.price, kSmallCall, {}).micro_usd)) {
    relay_.reset();
    std::error_code ignored;
    if (!ledger_is_used_) std::filesystem::remove(ledger_, ignored);
    Reject(
        "the default budget leaves each trial {}, too little for one call to {}; set --budget-usd or "
        "--trial-budget-usd",
        Dollars(caps.trial.micro_usd), served);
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

ModelLease::ModelLease(ModelAccess& access, double seconds, std::optional<ModelUse>& use)
    : access_(access), use_(use), trial_id_(RandomHex(kIdBytes)), token_("proctor-" + RandomHex(24)) {
  RunCaps caps = access_.caps_;
  caps.trial = access_.Open(
      {access_.run_id_, caps.run, trial_id_, caps.trial, Sha256Hex(token_), static_cast<int64_t>(seconds)});
  expires_at_ = Now() + seconds - 2;  // The relay counts in whole seconds.
  use_ = ModelUse{relay().description(), caps, /*complete=*/false, caps.trial};
  use_->short_funded = caps.trial != access_.caps_.trial;
}

ModelLease::~ModelLease() {
  try {
    Close(/*patience_sec=*/2);
  } catch (...) {
    // `use` says that the bill is unknown, and the token lapses by itself.
  }
}

std::map<std::string, std::string> ModelLease::Environment() const {
  const Model& model = access_.model_;
  const bool replay = model.provider == kReplay;
  std::map<std::string, std::string> variables = {{"PROCTOR_MODEL", replay ? model.provider : model.name},
                                                  {"PROCTOR_API", model.api}};
  for (const Provider& provider : kProviders) {
    if (!replay && provider.name != model.provider) continue;
    variables[provider.base_url_variable] = fmt::format("http://127.0.0.1:{}{}", kEndpointPort, provider.base_path);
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

void ModelLease::Close(double patience_sec) {
  if (std::exchange(closed_, true)) return;
  expired_ = Now() > expires_at_;
  ModelUse& use = use_.value();
  // Without a bill, the trial counts at its caps.
  const std::shared_ptr<void> settle(nullptr, [&](void* /*nothing*/) { access_.Settle(use.used); });
  Json bill = relay().Call("close", {{"trial", trial_id_}}, patience_sec);
  use.used = bill.at("used").get<Amounts>();
  use.exhausted = bill.at("exhausted").get<std::string>();
  use.refused = bill.at("refused").get<int64_t>();
  use.records = std::move(bill.at("records"));
  use.complete = true;
}

}  // namespace proctor
