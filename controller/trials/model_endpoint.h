#pragma once

#include <functional>
#include <limits>

#include "common/base/clock.h"
#include "common/wire/tunnel.h"
#include "controller/model/access.h"
#include "host-shim/session.h"

namespace proctor {

// Carries an agent's connections to the relay, unread, and calls `stop` once its budget is exhausted.
class ModelEndpoint {
 public:
  ModelEndpoint(Session& session, ModelLease& lease, double time_scale, std::function<void()> stop);

  void Accept(const std::string& stream);
  // Call it before each wait, which must include tunnel.Watch().
  void Move(bool agent_is_held);

  Tunnel tunnel;

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  ModelLease& lease_;
  std::function<void()> stop_;
  double grace_sec_;
  bool suspect_ = false;
  bool exhausted_ = false;
  double last_ask_ = Now();
  double stop_at_ = kNever;
};

}  // namespace proctor
