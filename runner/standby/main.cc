// proctor-standby: stands in for a runner's command in a sandbox that was made ahead of need, and then becomes it.
//
// Usage: proctor-standby PATH... "" ARGV..., where each PATH is a place to look for the program. It writes a byte to
// descriptor 3, and waits for one. If it then cannot execute the program, it writes the errno there.
//
// Like proctor-init it has no C library, so it starts at once and needs nothing of the sandbox's root.
#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

namespace {

constexpr long kServiceFd = 3;

// Returns the result, or a negative errno.
long Call(long number, long first, long second = 0, long third = 0) {
  asm volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory", "cc");
  return number;
}

long Address(const void* data) { return reinterpret_cast<long>(data); }

void Execute(const char* const* paths, const char* const* environment) {
  const char* const* separator = paths;
  while (*separator != nullptr && **separator != '\0') ++separator;
  char byte = 0;
  if (*separator == nullptr || Call(SYS_fcntl, kServiceFd, F_SETFD, FD_CLOEXEC) != 0 ||
      Call(SYS_write, kServiceFd, Address(&byte), 1) != 1 || Call(SYS_read, kServiceFd, Address(&byte), 1) != 1)
    return;
  int error = ENOENT;
  for (; paths != separator; ++paths) {
    const long result = Call(SYS_execve, Address(*paths), Address(separator + 1), Address(environment));
    if (result != -ENOENT) error = static_cast<int>(-result);
  }
  Call(SYS_write, kServiceFd, Address(&error), sizeof error);
}

}  // namespace

// The kernel leaves argc on the stack, above it argv, and above that the environment.
extern "C" [[gnu::used]] void StandbyMain(long argc, const char* const* argv) {
  Execute(argv + 1, argv + argc + 1);
  Call(SYS_exit_group, 1);
}
asm(".text; .globl _start; _start: mov (%rsp), %rdi; lea 8(%rsp), %rsi; call StandbyMain; ud2");
