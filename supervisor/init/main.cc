// proctor-init: pid 1 of every sandbox, with a user id of its own and no privileges. It reaps orphans and reports how
// the workload ended. When it exits, the kernel kills whatever is left in the PID namespace.
//
// argv[1] is the workload's pid. A byte on descriptor 0 lets the workload go on; its wait status goes to descriptor 1.
// A joinable sandbox has no workload, and argv[1] is 0.
//
// It has no C library, whose start-up asks the CPU about itself. In a VM each question traps, and the workload waits.
#include <linux/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>

namespace {

// Returns the result, or a negative errno.
long Call(long number, long first = 0, long second = 0, long third = 0, long fourth = 0) {
  asm volatile("mov %4, %%r10; xor %%r8d, %%r8d; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r8", "r10", "r11", "memory", "cc");
  return number;
}

long Address(const void* data) { return reinterpret_cast<long>(data); }

bool Reap(const char* digits) {
  long workload = 0;
  for (; *digits != '\0'; ++digits) workload = workload * 10 + (*digits - '0');
  // In a session of its own, so that the operator's terminal cannot stop or interrupt it.
  if (Call(SYS_prctl, PR_SET_DUMPABLE, 0) != 0 || Call(SYS_setsid) < 0) return false;
  // With SIGCHLD ignored, the kernel reaps for us.
  const long ignore[] = {1, 0, 0, 0};
  if (workload == 0) {
    if (Call(SYS_rt_sigaction, SIGCHLD, Address(ignore), 0, sizeof(long)) != 0) return false;
    for (;;) Call(SYS_pause);
  }
  if (Call(SYS_write, 0, Address("g"), 1) != 1) return false;
  Call(SYS_close, 0);
  for (;;) {
    int status = 0;
    const long child = Call(SYS_wait4, -1, Address(&status));
    if (child == workload) return Call(SYS_write, 1, Address(&status), sizeof status) == sizeof status;
    if (child < 0 && child != -EINTR) return false;
  }
}

}  // namespace

// The kernel leaves argc on the stack, and above it argv.
extern "C" [[gnu::used]] void InitMain(long argc, const char* const* argv) {
  Call(SYS_exit_group, argc == 2 && Reap(argv[1]) ? 0 : 1);
}
asm(".text; .globl _start; _start: mov (%rsp), %rdi; lea 8(%rsp), %rsi; call InitMain; ud2");
