#pragma once

#include "common/host/background.h"
#include "common/wire/tunnel.h"
#include "controller/trials/batch.h"

namespace proctor {

// The runners of one check of a split `grade`. It carries their stream between the two machines, unread. Their machine
// is attended to by a thread of its own, so that neither can make the other wait.
class RemoteRunners {
 public:
  // `grader` must have a `scorer`, and its own session is not to be used until Finish().
  RemoteRunners(const Grader& grader, size_t check, double wall_sec);

  // With each pump of the scorer's session. Adds what is to be watched, and throws if the runners' machine has failed.
  void Move(std::vector<pollfd>& fds);
  // Once the scorer has ended. This is only what that machine says.
  RunnerSummary Finish();

 private:
  Tunnel tunnel_;
  RunnerSummary summary_;
  std::optional<Background> thread_;
};

}  // namespace proctor
