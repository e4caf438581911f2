#include "supervisor/service/event_loop.h"

#include <sys/signalfd.h>

#include <csignal>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "supervisor/cgroup/systemd.h"

namespace proctor {

EventLoop::EventLoop() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) sigaddset(&stops, signal);
  Check(::sigprocmask(SIG_SETMASK, &stops, nullptr), "block signals");
  signals_ = Fd(Check(::signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals"));
  watchdog_interval_ = WatchdogSeconds() / 12;
}

void EventLoop::Wait(std::vector<pollfd>& fds, int timeout_ms) {
  if (watchdog_interval_ > 0) {
    if (Now() >= next_watchdog_) {
      NotifySystemd("WATCHDOG=1");
      next_watchdog_ = Now() + watchdog_interval_;
    }
    timeout_ms = std::min(timeout_ms, MillisecondsUntil(next_watchdog_));
  }
  fds.push_back({signals_.get(), POLLIN, 0});
  if (::poll(fds.data(), fds.size(), timeout_ms) < 0 && errno != EINTR) Check(-1, "wait for events");
  signalfd_siginfo info{};
  if (fds.back().revents != 0 && ::read(signals_.get(), &info, sizeof info) > 0) {
    if (info.ssi_signo != SIGUSR1) throw Shutdown{static_cast<int>(info.ssi_signo)};
    nudged_ = true;
  }
  fds.pop_back();
}

}  // namespace proctor
