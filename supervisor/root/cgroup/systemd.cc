#include "supervisor/root/cgroup/systemd.h"

namespace proctor::supervisor {

double FeedingIntervalSec() {
  const char* microseconds = std::getenv("WATCHDOG_USEC");
  const char* pid = std::getenv("WATCHDOG_PID");
  if (microseconds == nullptr || (pid != nullptr && pid != std::to_string(::getpid()))) return 0;
  return static_cast<double>(std::strtoull(microseconds, nullptr, 10)) / 1e6 / 12;
}

bool SystemdIsInit() { return ::access("/run/systemd/system/", F_OK) == 0; }

void NotifySystemd(const char* message) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = variable != nullptr ? variable : "";
  sockaddr_un address{AF_UNIX, {}};
  if (!(path.starts_with('/') || path.starts_with('@')) || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), message, std::strlen(message), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

void FeedWatchdog() {
  static double next = 0;
  if (FeedingIntervalSec() == 0 || Now() < next) return;
  NotifySystemd("WATCHDOG=1");
  next = Now() + FeedingIntervalSec();
}

bool PollAndFeed(std::span<pollfd> fds, int timeout_ms) {
  const double deadline = Now() + timeout_ms / 1000.0;
  for (;; timeout_ms = MillisecondsUntil(deadline)) {
    FeedWatchdog();
    if (FeedingIntervalSec() > 0) timeout_ms = std::min(timeout_ms, MillisecondsUntil(Now() + FeedingIntervalSec()));
    const int ready = ::poll(fds.data(), fds.size(), timeout_ms);
    if (ready < 0 && errno != EINTR) Check(-1, "wait for events");
    if (ready > 0 || Now() >= deadline) return ready > 0;
  }
}

bool AwaitReadable(int fd, int timeout_ms) {
  pollfd one{fd, POLLIN, 0};
  return PollAndFeed({&one, 1}, timeout_ms);
}

void EnterDelegatedScope() {
  const std::string helper = HelpersDir() / "proctor-scope";
  Pipe errors = MakePipe();
  const int said = errors.write.get();
  const pid_t child =
      Spawn({.argv = {helper, std::to_string(::getpid())}, .environment = environ, .fds = {said, said, said}});
  errors.write.Close();
  const std::string cause = ReadUpTo(errors.read.get(), 4096);
  errors.read.Close();
  if (Reap(child) != 0) Fail("{}", cause.empty() ? helper + " failed" : TrimRight(cause));
}

}  // namespace proctor::supervisor
