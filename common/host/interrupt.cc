#include "common/host/interrupt.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.h"

namespace proctor {
namespace {

std::atomic<int> received = 0;
thread_local const std::atomic<bool>* called_off = nullptr;

extern "C" void Note(int signal) { received = signal; }

// Otherwise the next file or socket would take the number, and our messages would go into it. A result that is printed
// to a closed standard output must still fail.
void FillStandardDescriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0)
      Check(::open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY), "open /dev/null");
  }
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action {};
  action.sa_handler = Note;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);  // A second one ends us at once.
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  Check(::sigprocmask(SIG_SETMASK, &none, nullptr), "unblock signals");
  FillStandardDescriptors();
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
