#include "host-shim/interrupt.h"

#include <csignal>

#include "common/base/error.h"

namespace proctor {
namespace {

std::atomic<int> received = 0;
thread_local const std::atomic<bool>* called_off = nullptr;

extern "C" void Note(int signal) { received = signal; }

}  // namespace

void CatchInterrupts() {
  struct sigaction action {};
  action.sa_handler = Note;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);  // A second one ends us at once.
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
}

void ThrowIfInterrupted() {
  if (received != 0 || (called_off != nullptr && *called_off)) throw Interrupted{received};
}

InterruptWhen::InterruptWhen(const std::atomic<bool>& flag) { called_off = &flag; }
InterruptWhen::~InterruptWhen() { called_off = nullptr; }

bool WaitFor(std::span<pollfd> fds, int timeout_ms) {
  ThrowIfInterrupted();
  // Short, because a signal may arrive between the check and the poll.
  const int ready = ::poll(fds.data(), static_cast<nfds_t>(fds.size()), std::min(timeout_ms, 500));
  if (ready < 0 && errno != EINTR) Check(-1, "wait");
  ThrowIfInterrupted();
  return ready > 0;
}

}  // namespace proctor
