#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

// System calls that glibc does not wrap.
namespace proctor {

inline int OpenAt2(int dir, const char* path, int flags, uint64_t resolve, mode_t mode = 0) noexcept {
  open_how how{static_cast<uint64_t>(flags | O_CLOEXEC), mode, resolve};
  return static_cast<int>(::syscall(SYS_openat2, dir, path, &how, sizeof how));
}

inline constexpr uint64_t kBeneathNoLinks = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS;

inline pid_t Clone3(clone_args& args) noexcept { return static_cast<pid_t>(::syscall(SYS_clone3, &args, sizeof args)); }

}  // namespace proctor
