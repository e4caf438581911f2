#pragma once

#include <poll.h>

#include <memory>
#include <vector>

#include "common/policy/policy.h"
#include "supervisor/cgroup/cgroup.h"
#include "supervisor/tripwires/event_log.h"

namespace proctor {

// Gives the policy's response to each trip of one sandbox, and keeps that sandbox's clock.
class Sentry {
 public:
  Sentry(Response response, const Cgroup& cgroup, EventLog& log) : response_(response), cgroup_(cgroup), log_(log) {}

  template <typename Wire, typename... Args>
  Wire& Add(Args&&... args) {
    return static_cast<Wire&>(*wires_.emplace_back(std::make_unique<Wire>(std::forward<Args>(args)...)));
  }
  void StartClock();
  // Without the time on hold.
  double ElapsedSec() const;

  void Watch(std::vector<pollfd>& fds) const;
  // Once the sandbox is `empty`, it takes all that was still on its way, or up to the next hold.
  void Serve(bool empty);
  // Once the sandbox is empty. Sooner, removing a wire would let its waiting process go on.
  void Finish();

  bool held() const { return holding_ != nullptr; }
  // The tree is frozen, and must be killed.
  bool halted() const { return halted_; }
  // Both do nothing unless it is held.
  void Resume();
  void Halt() { halted_ = halted_ || held(); }

 private:
  Response ResponseTo(const Trip& trip) const;
  void Note(Trip trip, Response response);

  Response response_;
  const Cgroup& cgroup_;
  EventLog& log_;
  std::vector<std::unique_ptr<Tripwire>> wires_;
  Tripwire* holding_ = nullptr;
  bool halted_ = false;
  double started_ = 0;
  double frozen_at_ = 0;
};

}  // namespace proctor
