#pragma once

#include <poll.h>

#include <vector>

#include "common/base/fd.h"

namespace proctor {

// Thrown to unwind, and so clean up, when we are told to stop or the controller is gone. It is no std::exception,
// so that it is never reported as a fault.
struct Shutdown {
  int signal = 0;
};

// Where the supervisor waits. It also feeds systemd's watchdog, so a supervisor that is stuck elsewhere gets killed.
class EventLoop {
 public:
  EventLoop();

  // Fills in `revents`. Negative descriptors are ignored.
  void Wait(std::vector<pollfd>& fds, int timeout_ms);

  // Whether SIGUSR1 has come since the last call.
  bool TakeNudge() { return std::exchange(nudged_, false); }

 private:
  Fd signals_;
  bool nudged_ = false;
  double watchdog_interval_ = 0;
  double next_watchdog_ = 0;
};

}  // namespace proctor
