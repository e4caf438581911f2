#include "supervisor/tripwires/sentry.h"

#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr int kTripsInARow = 64;  // Then the limits and the channel get their turn.

}  // namespace

void Sentry::StartClock() { started_ = Now(); }

double Sentry::ElapsedSec() const { return (frozen_at_ != 0 ? frozen_at_ : Now()) - started_; }

void Sentry::Watch(std::vector<pollfd>& fds) const {
  for (const auto& wire : wires_) fds.push_back({wire->fd(), POLLIN, 0});
}

// An agent that sends a packet and exits at once must not outrun the response.
void Sentry::Serve(bool empty) {
  for (const auto& wire : wires_) {
    for (int round = 0; (empty || round < kTripsInARow) && !held() && !halted_; ++round) {
      std::optional<Trip> trip = empty ? wire->Drain() : wire->Take();
      if (!trip) break;
      const Response response = ResponseTo(*trip);
      if (response != Response::kRecord) {
        cgroup_.SetFrozen(true);
        frozen_at_ = Now();
      }
      Note(std::move(*trip), response);
      if (response == Response::kRecord) wire->Release();
      if (response == Response::kHold) holding_ = wire.get();
    }
  }
}

void Sentry::Resume() {
  if (!held() || halted_) return;
  started_ += Now() - std::exchange(frozen_at_, 0);
  cgroup_.SetFrozen(false);
  std::exchange(holding_, nullptr)->Release();
}

// It is too late to ask anyone, so what would be a hold is a halt.
void Sentry::Finish() {
  Halt();
  holding_ = nullptr;
  for (const auto& wire : wires_) {
    while (std::optional<Trip> trip = wire->Drain()) {
      const bool halts = !halted_ && ResponseTo(*trip) != Response::kRecord;
      Note(std::move(*trip), halts ? Response::kHalt : Response::kRecord);
    }
  }
  wires_.clear();
}

Response Sentry::ResponseTo(const Trip& trip) const {
  return trip.fatal ? Response::kHalt : trip.only_watched ? Response::kRecord : response_;
}

void Sentry::Note(Trip trip, Response response) {
  halted_ = halted_ || response == Response::kHalt;
  trip.event.response = response == Response::kRecord ? "recorded" : response == Response::kHold ? "held" : "halted";
  trip.event.at_sec = ElapsedSec();
  log_.Note(std::move(trip));
}

}  // namespace proctor
