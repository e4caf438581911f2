#include "relay/budget.h"

#include "common/base/clock.h"
#include "common/text/encoding.h"
#include "relay/refusal.h"
#include "relay/request.h"

namespace proctor {
namespace {

constexpr auto kLookAgain = std::chrono::milliseconds(200);
constexpr int64_t kMaxRecordedRefusals = 1000;
// Each holds a thread, even after its caller has left, and the controller must always find one.
constexpr int64_t kMaxRequestsOfATrial = 160;

bool IsOver(const TrialRow& trial) { return trial.closed || UnixSeconds() > trial.expires; }

std::string Show(const Amounts& amounts, const Dimension& dimension) {
  const int64_t value = std::max<int64_t>(amounts.*dimension.member, 0);
  return dimension.member == &Amounts::micro_usd ? Dollars(value) : fmt::format("{} {}", value, dimension.name);
}

void RequireAvailable(const Amounts& wanted, const Amounts& left, const char* whose) {
  if (const Dimension* short_of = Excess(wanted, left)) {
    throw Refusal(402, "budget",
                  fmt::format("the {} budget has {} left, and a trial may need {}", whose, Show(left, *short_of),
                              Show(wanted, *short_of)));
  }
}

}  // namespace

Budget::Budget(const RelaySettings& settings) : caps_(settings.caps), ledger_(settings.ledger) {}

void Budget::Open(const TrialGrant& grant) {
  const std::lock_guard lock(mutex_);
  if (ledger_.FindTrial(grant.trial)) return;
  RequireAvailable(grant.caps, grant.run_caps - ledger_.Committed(grant.run), "run's");
  RequireAvailable(grant.caps, caps_ - ledger_.Committed(""), "relay's");
  ledger_.AddTrial(grant);
  Load(grant.trial)->outage.clear();
  std::erase_if(accounts_, [](const auto& item) { return IsOver(item.second->row) && item.second.use_count() == 1; });
}

Json Budget::Status(const std::string& trial) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Account> account = Load(trial);
  if (!account) throw Refusal(404, "trial", "there is no such trial");
  return {{"exhausted", account->row.exhausted}, {"open_calls", account->requests}, {"used", account->row.used}};
}

std::string Budget::Records(const std::string& trial, int64_t skipped) {
  const std::lock_guard lock(mutex_);
  if (!Load(trial)) throw Refusal(404, "trial", "there is no such trial");
  return fmt::format(R"({{"records":{}}})", ledger_.Records(trial, skipped));
}

std::string Budget::Close(const std::string& trial) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Account> account = Load(trial);
  if (!account) throw Refusal(404, "trial", "there is no such trial");
  account->row.closed = true;
  changed_.notify_all();
  // Calls in flight give up within moments. One that does not is charged its reservation.
  changed_.wait_for(lock, std::chrono::seconds(10), [&] { return account->requests == 0; });
  const TrialRow& row = account->row;
  ledger_.SaveTrial(row, /*durable=*/true);
  return fmt::format(R"({{"used":{},"exhausted":{},"refused":{},"outage":{},"records":{}}})", DumpJson(row.used),
                     DumpJson(row.exhausted), row.refused, DumpJson(account->outage), ledger_.Records(row.id));
}

// For a run whose controller died with trials open. What their calls have reserved stays spent.
Amounts Budget::Tally(const std::string& run, bool close) {
  const std::lock_guard lock(mutex_);
  for (const std::string& trial : close ? ledger_.OpenTrials(run) : std::vector<std::string>()) {
    TrialRow& row = Load(trial)->row;
    row.closed = true;
    ledger_.SaveTrial(row, /*durable=*/true);
  }
  changed_.notify_all();
  return ledger_.Used(run);
}

void Budget::Halt() {
  mutex_.lock();
  ledger_.Close();
}

// After a restart, what was reserved is found as spent.
std::shared_ptr<Account> Budget::Load(const std::string& id_or_token_sha256) {
  const std::optional<TrialRow> row = ledger_.FindTrial(id_or_token_sha256);
  if (!row) return nullptr;
  std::shared_ptr<Account>& account = accounts_[row->id];
  if (!account) {
    account = std::make_shared<Account>();
    account->row = *row;
    account->outage = "the relay was restarted";
  }
  return account;
}

Budget::Visit::Visit(Budget& budget, const std::string& token, size_t body_bytes, const Gone& gone)
    : budget_(budget), body_bytes_(body_bytes) {
  const std::string hash = Sha256Hex(token);
  std::unique_lock lock(budget_.mutex_);
  account_ = budget_.Load(hash);
  for (;; budget_.changed_.wait_for(lock, kLookAgain), --account_->waiting) {
    RequireLive();
    if (account_->requests + account_->waiting >= kMaxRequestsOfATrial) {
      throw Refusal(429, "busy", "this trial has too many requests open");
    }
    if (account_->body_bytes + body_bytes_ <= 2 * kMaxRequestBytes) break;
    if (gone()) throw ConnectionLost("the caller left");
    ++account_->waiting;
  }
  ++account_->requests;
  account_->body_bytes += body_bytes_;
}

Budget::Visit::~Visit() {
  const std::lock_guard lock(budget_.mutex_);
  --account_->requests;
  account_->body_bytes -= body_bytes_;
  account_->open = account_->open - open_;
  budget_.changed_.notify_all();
}

void Budget::Visit::BodyWasOnly(size_t bytes) {
  if (bytes >= body_bytes_) return;
  const std::lock_guard lock(budget_.mutex_);
  account_->body_bytes -= std::exchange(body_bytes_, bytes) - bytes;
  budget_.changed_.notify_all();
}

void Budget::Visit::RequireLive() const {
  if (!account_ || IsOver(account_->row)) throw Refusal(401, "token", "the token is not that of a running trial");
}

Reservation Budget::Visit::Reserve(const Price& price, const Demand& demand, bool is_turn, Json record,
                                   const Gone& gone) {
  std::unique_lock lock(budget_.mutex_);
  TrialRow& row = account_->row;
  Reservation reservation;
  for (;; budget_.changed_.wait_for(lock, kLookAgain)) {
    RequireLive();
    if (gone()) throw ConnectionLost("the caller left");
    // The cap is cut to what would remain without the other calls in flight, so that they delay this one and do not
    // shorten it.
    const Amounts margin = demand.input_tokens != 0 ? account_->margin : Amounts();
    const Amounts room = row.caps - row.used + account_->open - margin;
    const Amounts worst = WorstCase(price, demand, room);
    if (const Dimension* short_of = Excess(worst, room); short_of != nullptr && row.exhausted.empty()) {
      const std::string gap =
          fmt::format("may need {}, and has {} left", Show(worst, *short_of), Show(room, *short_of));
      if (demand.has_media && room.calls > 0) {  // The same call without it may well fit.
        throw Refusal(400, "price", "an inline image or file is refused: with it this trial " + gap, "media");
      }
      row.exhausted = short_of->name;
      budget_.ledger_.SaveTrial(row);
      throw Refusal(402, "budget", fmt::format("this trial has reached its cap on {}: it {}", row.exhausted, gap));
    }
    if (!row.exhausted.empty()) throw Refusal(402, "budget", "this trial has reached its cap on " + row.exhausted);
    reservation = {0, worst + margin, worst.output_tokens};
    if (Excess(row.used + reservation.amounts, row.caps) == nullptr) break;
  }
  TrialRow next = row;
  next.used = row.used + reservation.amounts;
  record.update({{"outcome", "reserved"}, {"reserved", reservation.amounts}, {"charged", reservation.amounts}});
  const double started = Now();
  account_->outage = "the relay could not write to its ledger";  // It stays if the next line throws.
  reservation.call = budget_.ledger_.AddCall(next, reservation.amounts, DumpJson(record));
  account_->outage.clear();
  reservation.sync_us = static_cast<int64_t>((Now() - started) * 1e6);
  row.used = next.used;
  open_ = reservation.amounts;
  open_.calls = 0;  // A call is never given back.
  account_->open = account_->open + open_;
  reservation.turn = is_turn ? account_->turns++ : 0;
  return reservation;
}

void Budget::Visit::Settle(const Reservation& reservation, const Amounts& charged, bool cut_short, const Json& record,
                           const std::string& transcript) {
  const std::lock_guard lock(budget_.mutex_);
  TrialRow& row = account_->row;
  row.used = row.used - reservation.amounts + charged;
  account_->open = account_->open - std::exchange(open_, {});
  for (const Dimension& dimension : kDimensions) {
    account_->margin.*dimension.member += std::max<int64_t>((charged - reservation.amounts).*dimension.member, 0);
  }
  if (cut_short && row.exhausted.empty()) {
    const bool of_tokens = row.used.output_tokens >= row.caps.output_tokens;
    row.exhausted = of_tokens ? "output_tokens" : "micro_usd";
  }
  budget_.ledger_.UpdateCall(row, reservation.call, charged, DumpJson(record), transcript);
  budget_.changed_.notify_all();
}

void Budget::Visit::RecordRefusal(const Json& record) {
  const std::lock_guard lock(budget_.mutex_);
  if (++account_->row.refused <= kMaxRecordedRefusals) budget_.ledger_.AddCall(account_->row, {}, DumpJson(record));
}

bool Budget::Visit::TrialIsOver() const {
  const std::lock_guard lock(budget_.mutex_);
  return IsOver(account_->row);
}

}  // namespace proctor
