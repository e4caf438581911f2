#pragma once

#include <poll.h>

#include <span>

namespace proctor {

// Thrown to unwind, and so destroy machines, after Ctrl-C. It is no std::exception, so it never becomes a result.
struct Interrupted {
  int signal = 0;
};

void CatchInterrupts();
void ThrowIfInterrupted();

// Every wait on the host goes through here. False if nothing became ready in time.
bool WaitFor(std::span<pollfd> fds, int timeout_ms);

}  // namespace proctor
