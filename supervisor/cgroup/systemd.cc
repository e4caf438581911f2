#include "supervisor/cgroup/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/install.h"
#include "common/base/text.h"

namespace proctor {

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

double WatchdogSeconds() {
  const char* microseconds = std::getenv("WATCHDOG_USEC");
  const char* pid = std::getenv("WATCHDOG_PID");
  if (microseconds == nullptr || (pid != nullptr && pid != std::to_string(::getpid()))) return 0;
  return static_cast<double>(std::strtoull(microseconds, nullptr, 10)) / 1e6;
}

void EnterDelegatedScope() {
  const std::string helper = HelpersDir() / "proctor-scope";
  Check(::access(helper.c_str(), X_OK), "execute", helper);
  const std::string pid = std::to_string(::getpid());
  Pipe errors = MakePipe();
  const pid_t child = Check(::fork(), "start", helper);
  if (child == 0) {
    if (::dup2(errors.write.get(), STDERR_FILENO) >= 0) ::execl(helper.c_str(), helper.c_str(), pid.c_str(), nullptr);
    ::_exit(127);
  }
  errors.write.Close();
  const std::string cause = ReadUpTo(errors.read.get(), 4096);
  errors.read.Close();
  int status = 0;
  Check(::waitpid(child, &status, 0), "wait for", helper);
  if (status != 0) Fail("{}", cause.empty() ? helper + " failed" : TrimRight(cause));
}

}  // namespace proctor
