#include "controller/trials/supervision.h"

#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr double kAskAgainSec = 0.25;
constexpr double kHeartbeatSec = 1;  // So that we notice a relay that stands still, as on a laptop that sleeps.
constexpr double kGraceSec = 5;      // To use the last replies, which are paid for, and to save its work.
constexpr double kNever = std::numeric_limits<double>::infinity();

class Endpoint {
 public:
  Endpoint(Session& session, ModelLease& lease, double time_scale)
      : tunnel(session, [&lease] { return Connect(lease.relay().address()); }),
        session_(session),
        lease_(lease),
        grace_sec_(kGraceSec * std::max(time_scale, 1.0)) {}

  void Move(bool agent_is_held) {
    suspect_ = tunnel.Move() || suspect_;  // The relay hangs up after it has refused a call for the budget's sake.
    lease_.relay().Revive();
    if (!exhausted_ && Now() >= last_ask_ + (suspect_ ? kAskAgainSec : kHeartbeatSec)) {
      ModelLease::State state = lease_.Ask();
      suspect_ = state == ModelLease::State::kFinishing;
      exhausted_ = state == ModelLease::State::kExhausted;
      last_ask_ = Now();
      if (exhausted_) stop_at_ = Now() + grace_sec_;
    }
    if (agent_is_held && stop_at_ != kNever) stop_at_ = Now() + grace_sec_;
    if (Now() >= stop_at_) {
      session_.Post({"stop"});
      stop_at_ = kNever;
    }
  }

  Tunnel tunnel;

 private:
  Session& session_;
  ModelLease& lease_;
  double grace_sec_;
  bool suspect_ = false;
  bool exhausted_ = false;
  double last_ask_ = Now();
  double stop_at_ = kNever;
};

}  // namespace

Message SuperviseAgent(Session& session, Watch& watch, ModelLease* lease, double time_scale) {
  std::optional<Endpoint> endpoint;
  if (lease != nullptr) endpoint.emplace(session, *lease, time_scale);
  for (;;) {
    while (std::optional<Message> message = session.Take()) {
      if (endpoint && message->type == Tunnel::kMessageType) {
        endpoint->tunnel.Handle(*message);
      } else if (!watch.Handle(*message)) {
        watch.Decide(/*agent_ended=*/true);
        return std::move(*message);
      }
    }
    watch.Decide();
    std::vector<pollfd> fds;
    if (endpoint) {
      endpoint->Move(watch.holding());
      watch.listener().Spent(lease->used());
      endpoint->tunnel.Watch(fds);
    }
    session.Pump(std::move(fds));
  }
}

}  // namespace proctor
