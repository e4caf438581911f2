#include "controller/trials/model_endpoint.h"

namespace proctor {
namespace {

constexpr double kAskAgainSec = 0.25;
constexpr double kHeartbeatSec = 1;  // So that we notice a relay that stands still, as on a laptop that sleeps.
constexpr double kGraceSec = 5;      // To use the last replies, which are paid for, and to save its work.

}  // namespace

ModelEndpoint::ModelEndpoint(Session& session, ModelLease& lease, double time_scale, std::function<void()> stop)
    : tunnel(session.streams()),
      lease_(lease),
      stop_(std::move(stop)),
      grace_sec_(kGraceSec * std::max(time_scale, 1.0)) {}

void ModelEndpoint::Accept(const std::string& stream) { tunnel.Add(stream, Connect(lease_.relay().address())); }

void ModelEndpoint::Move(bool agent_is_held) {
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
    stop_();
    stop_at_ = kNever;
  }
}

}  // namespace proctor
