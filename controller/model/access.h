#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "controller/model/options.h"
#include "controller/model/servers.h"
#include "relay/client/control.h"

namespace proctor {

struct RunCaps {
  Amounts run;
  Amounts trial;
};

// Whichever of a pair is not set follows from the other, by equal shares. Throws an InputError.
RunCaps PlanCaps(const ModelOptions& options, int64_t trials);

// What the relay says of a trial.
struct ModelUse {
  Json description;  // Of the trial's own model.
  RunCaps caps;
  // If the relay could not be asked, `used` is the trial's caps, which is the most that it can be.
  bool complete = false;
  Amounts used = {};
  std::string exhausted = {};
  int64_t refused = 0;
  Json records = Json::array();
  double longest_stall_sec = 0;  // That the relay took to answer us while the agent ran.
  bool short_funded = false;     // Attempts that were cut short left less than a trial's caps.
  std::vector<Model> side_models = {};
  std::string outage = {};                 // Why calls after the last recorded one may have failed at the relay.
  std::vector<std::string> warnings = {};  // About the names under which models answered.
};

// The full name of each mode's model, by the mode's label. Empty for a shared relay's first.
using ModeModels = std::map<std::string, std::string>;

// A run's way to its models. Several threads may use it.
class ModelAccess {
 public:
  // Starts a relay, with its ledger in `run_folder`, or finds the shared one. The relay knows the run by `run_id`, in
  // all its invocations. Throws an InputError.
  ModelAccess(const ModelOptions& options, const ModeModels& modes, const RunCaps& caps,
              const std::filesystem::path& run_folder, std::string run_id, const PastModels& past);
  ModelAccess(const ModelAccess&) = delete;
  ModelAccess& operator=(const ModelAccess&) = delete;
  ~ModelAccess();

  static std::filesystem::path LedgerFile(const std::filesystem::path& run_folder, const std::string& run_id);

  const std::string& run_id() const { return run_id_; }
  // What the relay says of each mode's model, by the mode's label, and of each side model.
  const std::map<std::string, Json>& modes() const { return modes_; }
  const std::vector<Json>& side_models() const { return side_models_; }
  bool map_models() const { return map_models_; }
  // Empty with a shared relay.
  const std::filesystem::path& ledger() const { return ledger_; }
  // Before a trial's first step. A ledger that no trial may have used is removed.
  void KeepLedger() { ledger_is_used_ = true; }

  // What the relay has on record for the run, with open reservations at their worst case.
  Amounts Tally(bool close = false);
  // Takes over from earlier invocations, whose results account for `billed`, and can `close` what they left open.
  void Resume(const Amounts& billed, bool close);
  // For an attempt that is to be made again.
  void WriteOff(const Amounts& used);

  // By attempts that have ended: all of them, and those that gave no result.
  Amounts spent() const { return Snapshot().spent; }
  Amounts lost() const { return Snapshot().lost; }

 private:
  friend class ModelLease;

  struct Books {
    Amounts spent;
    Amounts lost;
    size_t open = 0;
  };

  void FindModels(const ModeModels& modes);
  void RequireOneCall();
  std::vector<std::string> NoteAnswers(const Json& records);
  Books Snapshot() const;
  // Returns the caps that were granted.
  Amounts Open(TrialGrant grant);
  void Settle(const Amounts& used);

  std::string run_id_;
  RunCaps caps_;
  std::filesystem::path ledger_;
  std::atomic<bool> ledger_is_used_ = false;
  std::optional<RelayClient> relay_;
  std::map<std::string, Json> modes_;
  std::vector<Json> side_models_;
  bool map_models_;
  std::mutex opening_;
  mutable std::mutex mutex_;  // For the next two.
  Books books_;
  std::map<std::string, std::set<std::string>> answered_as_;  // By model.
};

// One trial's token and its share of the budget.
class ModelLease {
 public:
  // Waits for what other leases hold, and throws BudgetUnavailable only if there are none. `use` is kept up to date,
  // however the trial ends. With `map_models`, calls to a model that the trial does not have go to its own.
  ModelLease(ModelAccess& access, const std::string& mode, bool map_models, double seconds,
             std::optional<ModelUse>& use);
  ModelLease(const ModelLease&) = delete;
  ModelLease& operator=(const ModelLease&) = delete;
  ~ModelLease();

  RelayClient& relay() const { return access_.relay_.value(); }
  const Model& model() const { return model_; }
  // What the official SDKs and LiteLLM read.
  std::map<std::string, std::string> Environment() const;

  enum class State { kFunded, kFinishing, kExhausted };  // Finishing: exhausted, with calls still in flight.
  State Ask();
  // As of the last Ask(), with open reservations.
  const Amounts& used() const { return used_; }

  const ModelUse& use() const { return use_.value(); }
  // The records of its calls so far, but for the first `skipped`.
  Json Records(size_t skipped);

  // Before it was closed.
  bool expired() const { return expired_; }

  // Kills the token and fetches the bill.
  void Close(double timeout_sec = 60);

 private:
  ModelAccess& access_;
  std::optional<ModelUse>& use_;
  Model model_;
  std::string trial_id_;
  std::string token_;
  Amounts used_;
  double expires_at_ = 0;
  bool expired_ = false;
  bool closed_ = false;
};

}  // namespace proctor
