#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "controller/model/options.h"
#include "host-shim/relay_client.h"

namespace proctor {

struct RunCaps {
  Amounts run;
  Amounts trial;
};

// Whichever of a pair is not set follows from the other, by equal shares. Throws an InputError.
RunCaps PlanCaps(const ModelOptions& options, int64_t trials);

// What the relay says of a trial.
struct ModelUse {
  Json description;
  RunCaps caps;
  // If the relay could not be asked, `used` is the trial's caps, which is the most that it can be.
  bool complete = false;
  Amounts used = {};
  std::string exhausted = {};
  int64_t refused = 0;
  Json records = Json::array();
  double longest_stall_sec = 0;  // That the relay took to answer us while the agent ran.
};

// Empty unless the provider or the relay failed the agent, which must not pass for a model that scores 0. The other
// arguments say whether the requests were a built-in agent's, and whether the agent ran out of time.
std::string ModelFault(const ModelUse& use, bool requests_are_ours, bool timed_out);

// A run's way to its model.
class ModelAccess {
 public:
  // Starts a relay, with its ledger in `run_folder`, or finds the shared one. Throws an InputError.
  ModelAccess(const ModelOptions& options, const RunCaps& caps, const std::filesystem::path& run_folder);
  ModelAccess(const ModelAccess&) = delete;
  ModelAccess& operator=(const ModelAccess&) = delete;
  ~ModelAccess();

  const Model& model() const { return model_; }
  const Json& description() const { return relay_.value().description(); }
  // Empty with a shared relay.
  const std::filesystem::path& ledger() const { return ledger_; }
  int64_t spent_micro_usd() const { return spent_micro_usd_; }

 private:
  friend class ModelLease;

  std::string run_id_;
  RunCaps caps_;
  std::filesystem::path ledger_;
  bool ledger_is_empty_ = true;
  std::optional<RelayClient> relay_;
  Model model_;
  int64_t spent_micro_usd_ = 0;
};

// One trial's token and its share of the budget.
class ModelLease {
 public:
  // Throws BudgetUnavailable. `use` is kept up to date, however the trial ends.
  ModelLease(ModelAccess& access, double seconds, std::optional<ModelUse>& use);
  ModelLease(const ModelLease&) = delete;
  ModelLease& operator=(const ModelLease&) = delete;
  ~ModelLease();

  RelayClient& relay() const { return access_.relay_.value(); }
  // What the official SDKs read.
  std::map<std::string, std::string> Environment() const;

  enum class State { kFunded, kFinishing, kExhausted };  // Finishing: exhausted, with calls still in flight.
  State Ask();
  // As of the last Ask(), with open reservations.
  const Amounts& used() const { return used_; }

  // Kills the token and fetches the bill.
  void Close(double patience_sec = 60);

 private:
  ModelAccess& access_;
  std::optional<ModelUse>& use_;
  std::string trial_id_;
  std::string token_;
  Amounts used_;
  bool closed_ = false;
};

}  // namespace proctor
