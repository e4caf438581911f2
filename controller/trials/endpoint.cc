#include "controller/trials/endpoint.h"

#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr double kAskAgainSec = 0.25;
constexpr double kHeartbeatSec = 1;  // So that we notice a relay that stands still, as on a laptop that sleeps.
constexpr double kGraceSec = 5;      // To use the last replies, which are paid for, and to save its work.

}  // namespace

Message CarryModelTraffic(Session& session, const ModelLease& lease, double time_scale) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  Tunnel tunnel(session, [&] { return Connect(lease.relay().address()); });
  bool suspect = false;
  bool exhausted = false;
  double last_ask = Now();
  double stop_at = kNever;
  for (;;) {
    while (std::optional<Message> message = session.Take()) {
      if (message->type != Tunnel::kMessageType) return std::move(*message);
      tunnel.Handle(*message);
    }
    suspect = tunnel.Move() || suspect;  // The relay hangs up after it has refused a call for the budget's sake.
    lease.relay().Revive();
    if (!exhausted && Now() >= last_ask + (suspect ? kAskAgainSec : kHeartbeatSec)) {
      const ModelLease::State state = lease.Ask();
      suspect = state == ModelLease::State::kFinishing;
      exhausted = state == ModelLease::State::kExhausted;
      last_ask = Now();
      if (exhausted) stop_at = Now() + kGraceSec * std::max(time_scale, 1.0);
    }
    if (Now() >= stop_at) {
      session.Post({"stop"});
      stop_at = kNever;
    }
    std::vector<pollfd> fds;
    tunnel.Watch(fds);
    session.Pump(std::move(fds));
  }
}

}  // namespace proctor
