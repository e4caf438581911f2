#pragma once

#include <poll.h>

#include <atomic>
#include <span>

namespace proctor {

// Thrown to unwind, and so destroy machines, after Ctrl-C. It is no std::exception, so it never becomes a result.
struct Interrupted {
  int signal = 0;
};

// Also undoes what our caller may have left: blocked signals, an ignored SIGCHLD, and closed standard descriptors.
void CatchInterrupts();
void ThrowIfInterrupted();

// While one lives, its thread is also interrupted once `flag` is set.
class InterruptWhen {
 public:
  explicit InterruptWhen(const std::atomic<bool>& flag);
  InterruptWhen(const InterruptWhen&) = delete;
  InterruptWhen& operator=(const InterruptWhen&) = delete;
  ~InterruptWhen();
};

// Every wait on the host goes through here. False if nothing became ready in time.
bool WaitFor(std::span<pollfd> fds, int timeout_ms);

}  // namespace proctor
