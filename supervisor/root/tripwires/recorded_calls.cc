#include "supervisor/root/tripwires/recorded_calls.h"

namespace proctor::supervisor {

std::optional<Trip> RecordedCalls::Take(pid_t& pid) {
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
  if (memory_bytes_ != 0 && call.data.nr == SYS_sysinfo) {
    Answer(WriteSystemInfo(call.pid, call.data.args[0]));
    return std::nullopt;
  }
  pid = static_cast<pid_t>(call.pid);
  return Trip{.name = std::to_string(call.data.nr),
              .arguments = {std::begin(call.data.args), std::end(call.data.args)}};
}

// Returns 0 or an errno, for the caller.
int RecordedCalls::WriteSystemInfo(uint32_t pid, uint64_t address) {
  const Fd memory(::open(fmt::format("/proc/{}/mem", pid).c_str(), O_WRONLY | O_CLOEXEC));
  const int error = errno;
  // Only if the call still waits after the open is that the caller's memory, and not that of a later process.
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &waiting_) != 0) return ESRCH;
  if (!memory) throw std::system_error(error, std::generic_category(), "cannot answer a sandbox's sysinfo");
  struct sysinfo machine {};
  Check(::sysinfo(&machine), "read the uptime");
  struct sysinfo own;
  std::memset(&own, 0, sizeof own);  // Its padding too.
  own.uptime = machine.uptime;
  own.totalram = own.freeram = memory_bytes_;
  own.procs = 1;
  own.mem_unit = 1;
  return ::pwrite(memory.get(), &own, sizeof own, static_cast<off_t>(address)) == sizeof own ? 0 : EFAULT;
}

void RecordedCalls::Release() { Answer(EPERM); }

void RecordedCalls::Answer(int error) {
  // Never SECCOMP_USER_NOTIF_FLAG_CONTINUE: no call that comes here reaches the kernel.
  seccomp_notif_resp answer{.id = waiting_, .val = 0, .error = -error, .flags = 0};
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0 && errno != ENOENT)
    Check(-1, "answer a system call");
}

}  // namespace proctor::supervisor
