#include "supervisor/tripwires/recorded_calls.h"

#include <linux/seccomp.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include <cstdlib>
#include <memory>

#include "common/base/error.h"

namespace proctor {

std::optional<Trip> RecordedCalls::Take() {
  // Receiving blocks whatever the descriptor's flags say.
  pollfd ready{listener_.get(), POLLIN, 0};
  Check(::poll(&ready, 1, 0), "poll for system calls");
  if ((ready.revents & POLLIN) == 0) {
    if (ready.revents != 0) listener_.Close();
    return std::nullopt;
  }
  seccomp_notif call{};
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
    if (errno == ENOENT || errno == EINTR) return std::nullopt;  // Its caller has died meanwhile.
    Check(-1, "receive a seccomp notification");
  }
  waiting_ = call.id;
  const std::unique_ptr<char, decltype(&std::free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call.data.nr), std::free);
  Trip trip{{kSyscallKind, name ? name.get() : std::to_string(call.data.nr), {}}, static_cast<pid_t>(call.pid)};
  // As text, because many readers of JSON round large numbers.
  for (const uint64_t argument : call.data.args) trip.event.detail["args"].push_back(fmt::format("{:#x}", argument));
  return trip;
}

void RecordedCalls::Release() {
  // Never SECCOMP_USER_NOTIF_FLAG_CONTINUE: a notification can only refuse.
  seccomp_notif_resp answer{.id = waiting_, .val = 0, .error = -EPERM, .flags = 0};
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0 && errno != ENOENT) {
    Check(-1, "refuse a system call");
  }
}

}  // namespace proctor
