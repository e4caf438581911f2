#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "relay/ledger.h"
#include "relay/transcript.h"

namespace proctor {

// A trial whose token works. All but `transcript` is guarded by the Budget's lock.
struct Account {
  TrialRow row;
  Amounts open = {};    // The part of `row.used` that calls in flight may give back.
  Amounts margin = {};  // The most by which a provider has gone over a reservation.
  int64_t requests = 0;
  int64_t waiting = 0;  // Further requests, for whose bodies there is no room yet.
  size_t body_bytes = 0;
  size_t turns = 0;
  // Why calls since the last recorded one may have failed and left no record. Empty if none did.
  std::string outage = {};
  Transcript transcript = {};
};

struct Reservation {
  int64_t call = 0;
  Amounts amounts;
  int64_t output_cap = 0;
  size_t turn = 0;
  int64_t sync_us = 0;  // What it took to put this on the disk.
};

// The rule: what a trial has spent, plus the worst case of its calls in flight, is never over its caps. A trial's caps
// are set aside from those of its run and of the relay when it opens, so that one rule covers all three.
class Budget {
 public:
  using Gone = std::function<bool()>;

  // One request's hold on its trial, which cannot finish closing meanwhile.
  class Visit {
   public:
    // Waits while the trial's other requests fill its share of memory. Throws a Refusal for a bad token.
    Visit(Budget& budget, const std::string& token, size_t body_bytes, const Gone& gone);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    void BodyWasOnly(size_t bytes);
    // Waits while only other reservations are in the way. Throws a Refusal if the trial cannot afford the call.
    Reservation Reserve(const Price& price, const Demand& demand, bool is_turn, Json record, const Gone& gone);
    // Until this, and for good if it never comes, the reservation counts as spent.
    void Settle(const Reservation& reservation, const Amounts& charged, bool cut_short, const Json& record,
                const std::string& transcript);
    void RecordRefusal(const Json& record);
    bool TrialIsOver() const;
    // Neither changes once the trial is open, so they need no lock.
    const std::string& model() const { return account_->row.model; }
    bool map_models() const { return account_->row.map_models; }
    Transcript& transcript() const { return account_->transcript; }

   private:
    void RequireLive() const;

    Budget& budget_;
    std::shared_ptr<Account> account_;
    size_t body_bytes_;
    Amounts open_;
  };

  explicit Budget(const RelaySettings& settings);

  // The control routes. They throw a Refusal.
  void Open(const TrialGrant& grant);
  Json Status(const std::string& trial);
  std::string Records(const std::string& trial, int64_t skipped);
  std::string Close(const std::string& trial);
  Amounts Tally(const std::string& run, bool close);

  // Closes the ledger, and blocks every other thread for good.
  void Halt();

 private:
  std::shared_ptr<Account> Load(const std::string& id_or_token_sha256);

  const Amounts caps_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::map<std::string, std::shared_ptr<Account>> accounts_;
};

}  // namespace proctor
