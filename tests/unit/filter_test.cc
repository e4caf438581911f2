// Runs the exported BPF in a small interpreter, so that libseccomp's compiler is checked too.
#include <gtest/gtest.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstring>

#include "common/base/error.h"
#include "supervisor/service/policy/seccomp.h"

namespace proctor::supervisor::service {
namespace {

constexpr uint64_t kHighBit = uint64_t{1} << 32;
constexpr uint32_t Errno(uint32_t error) { return SECCOMP_RET_ERRNO | error; }

uint32_t Interpret(const BpfProgram& program, const seccomp_data& call) {
  uint32_t a = 0;
  for (size_t at = 0;; ++at) {
    const sock_filter& op = program.at(at);
    switch (op.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        std::memcpy(&a, reinterpret_cast<const char*>(&call) + op.k, sizeof a);
        break;
      case BPF_ALU | BPF_AND:
        a &= op.k;
        break;
      case BPF_JMP:
        at += op.k;
        break;
      case BPF_JMP | BPF_JEQ:
        at += a == op.k ? op.jt : op.jf;
        break;
      case BPF_JMP | BPF_JGT:
        at += a > op.k ? op.jt : op.jf;
        break;
      case BPF_JMP | BPF_JGE:
        at += a >= op.k ? op.jt : op.jf;
        break;
      case BPF_RET:
        return op.k;
      default:
        Fail("unknown instruction {:#x}", op.code);
    }
  }
}

uint32_t Answer(const SeccompFilter& filter, int number, std::array<uint64_t, 3> args = {},
                uint32_t arch = AUDIT_ARCH_X86_64) {
  const seccomp_data call{number, arch, 0, {args[0], args[1], args[2]}};
  const uint32_t first = Interpret(filter.arguments, call);
  return first != SECCOMP_RET_ALLOW ? first : Interpret(filter.allowlist, call);
}

SeccompFilter AgentFilter(bool pin_core_limit = false) {
  return CompileFilter(LoadPolicy(PolicyPath("agent")).syscalls, pin_core_limit);
}

TEST(Filter, EveryNumberGetsThePolicysAnswer) {
  for (const std::string& name : ShippedPolicyNames()) {
    const SyscallRules rules = LoadPolicy(PolicyPath(name)).syscalls;
    const SeccompFilter filter = CompileFilter(rules, false);
    std::map<int, uint32_t> expected;
    for (const std::string& call : rules.allow)
      expected[seccomp_syscall_resolve_name(call.c_str())] = SECCOMP_RET_ALLOW;
    for (const std::string& call : rules.record)
      expected[seccomp_syscall_resolve_name(call.c_str())] = SECCOMP_RET_USER_NOTIF;
    expected[SYS_sysinfo] = SECCOMP_RET_USER_NOTIF;  // The supervisor answers it.
    EXPECT_GT(expected.size(), 200U);
    for (int number = 0; number < 1024; ++number) {
      EXPECT_EQ(Answer(filter, number, {AF_UNIX}), expected.contains(number) ? expected[number] : Errno(ENOSYS))
          << name << " " << number;
      EXPECT_EQ(Answer(filter, number | 0x40000000), SECCOMP_RET_KILL_PROCESS);
      EXPECT_EQ(Answer(filter, number, {}, AUDIT_ARCH_I386), SECCOMP_RET_KILL_PROCESS);
    }
  }
}

TEST(Filter, OnlyListedFamiliesPass) {
  const SeccompFilter filter = AgentFilter();
  for (const int call : {SYS_socket, SYS_socketpair}) {
    for (uint64_t family = 0; family < 64; ++family) {
      const bool listed = family == AF_UNIX || family == AF_INET || family == AF_INET6;
      EXPECT_EQ(Answer(filter, call, {family}), listed ? SECCOMP_RET_ALLOW : Errno(EAFNOSUPPORT)) << family;
      EXPECT_EQ(Answer(filter, call, {family | kHighBit}), Errno(EAFNOSUPPORT)) << family;
    }
  }
}

TEST(Filter, EachArgumentRuleAllowsAndRefuses) {
  const SeccompFilter filter = AgentFilter(/*pin_core_limit=*/true);
  const auto expect = [&](int number, std::array<uint64_t, 3> good, std::array<uint64_t, 3> bad) {
    EXPECT_EQ(Answer(filter, number, good), SECCOMP_RET_ALLOW) << number;
    EXPECT_EQ(Answer(filter, number, bad), Errno(EPERM)) << number;
  };
  for (const uint64_t high : {uint64_t{0}, kHighBit}) {
    expect(SYS_ioctl, {0, TCGETS | high}, {0, TIOCSTI | high});
    expect(SYS_ioctl, {0, FIONREAD | high}, {0, TIOCLINUX | high});
    expect(SYS_ioctl, {0, TIOCGETD | high}, {0, TIOCSETD | high});
    expect(SYS_seccomp, {1, SECCOMP_FILTER_FLAG_TSYNC | high}, {1, SECCOMP_FILTER_FLAG_NEW_LISTENER | high});
    expect(SYS_setrlimit, {RLIMIT_STACK | high}, {RLIMIT_CORE | high});
    expect(SYS_prlimit64, {0, RLIMIT_CORE | high, 0}, {0, RLIMIT_CORE | high, high + 4096});
  }
  expect(SYS_prlimit64, {0, RLIMIT_STACK, kHighBit}, {0, RLIMIT_CORE, kHighBit});
  EXPECT_EQ(Answer(AgentFilter(), SYS_setrlimit, {RLIMIT_CORE}), SECCOMP_RET_ALLOW);
}

TEST(Filter, ACloneIntoANamespaceFaresAsUnshareDoes) {
  SyscallRules quiet = LoadPolicy(PolicyPath("agent")).syscalls;
  quiet.record.erase("unshare");
  for (const auto& [filter, refusal] :
       {std::pair{AgentFilter(), SECCOMP_RET_USER_NOTIF}, std::pair{CompileFilter(quiet, false), Errno(EPERM)}}) {
    for (const uint64_t high : {uint64_t{0}, kHighBit}) {
      EXPECT_EQ(Answer(filter, SYS_clone, {CLONE_VM | high}), SECCOMP_RET_ALLOW);
      for (const int flag :
           {CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET}) {
        EXPECT_EQ(Answer(filter, SYS_clone, {static_cast<uint64_t>(CLONE_VM | flag) | high}), refusal);
      }
    }
  }
}

TEST(Filter, APolicysTestsOfArgumentsHoldInAll64Bits) {
  const std::map<std::string, std::function<bool(uint64_t, uint64_t)>> operators = {
      {"!=", std::not_equal_to()}, {"<", std::less()},           {"<=", std::less_equal()},
      {"==", std::equal_to()},     {">=", std::greater_equal()}, {">", std::greater()}};
  const std::vector<uint64_t> values = {0, 7, 8, 0xFFFFFFFF, kHighBit, kHighBit + 8, UINT64_MAX - 1, UINT64_MAX};
  for (const auto& [op, holds] : operators) {
    for (const uint64_t value : values) {
      const std::string test = fmt::format(R"([{{"index": 1, "op": "{}", "value": {}}}])", op, value);
      const std::string text = fmt::format(
          R"({{"extends": "agent", "syscalls": {{"arguments": [{{"call": "kill", "only_if": {0}}}, {{"call": "tkill", "never_if": {0}}}]}}}})",
          test);
      const SeccompFilter filter = CompileFilter(ParsePolicy(text, "p.json").syscalls, false);
      for (const uint64_t argument : values) {
        const bool met = holds(argument, value);
        EXPECT_EQ(Answer(filter, SYS_kill, {0, argument}), met ? SECCOMP_RET_ALLOW : Errno(ENOSYS)) << test << argument;
        EXPECT_EQ(Answer(filter, SYS_tkill, {0, argument}), met ? Errno(EPERM) : SECCOMP_RET_ALLOW) << test << argument;
      }
    }
  }
}

uint32_t ServiceAnswer(int number, std::array<uint64_t, 3> args = {}, uint32_t arch = AUDIT_ARCH_X86_64) {
  static const BpfProgram program = ProgramOf(ServiceSource());
  return Interpret(program, {number, arch, 0, {args[0], args[1], args[2]}});
}

TEST(ServiceFilter, RefusesProgramsProcessesSocketsSignalsAndTracing) {
  FilterSource lifted = ServiceSource();
  std::vector<int> numbers;
  for (const char* name : {"execve",
                           "execveat",
                           "clone",
                           "clone3",
                           "fork",
                           "vfork",
                           "unshare",
                           "setns",
                           "mount",
                           "open_tree",
                           "chroot",
                           "socket",
                           "connect",
                           "bind",
                           "kill",
                           "tkill",
                           "tgkill",
                           "rt_sigqueueinfo",
                           "pidfd_send_signal",
                           "pidfd_getfd",
                           "ptrace",
                           "process_vm_readv",
                           "process_vm_writev",
                           "io_uring_setup",
                           "bpf",
                           "open_by_handle_at",
                           "setuid",
                           "prctl",
                           "personality",
                           "pkey_mprotect",
                           "shmat"}) {
    numbers.push_back(seccomp_syscall_resolve_name(name));
    lifted.Add(SCMP_ACT_ALLOW, name);
  }
  const BpfProgram control = lifted.Compile();
  for (const int number : numbers) {
    for (const uint64_t argument : {uint64_t{0}, uint64_t{AF_UNIX}, uint64_t{AF_INET}, kHighBit, UINT64_MAX})
      EXPECT_EQ(ServiceAnswer(number, {argument, argument, argument}), Errno(ENOSYS)) << number;
    EXPECT_EQ(Interpret(control, {number, AUDIT_ARCH_X86_64, 0, {}}), SECCOMP_RET_ALLOW) << number;
  }
  EXPECT_EQ(ServiceAnswer(SYS_read), SECCOMP_RET_ALLOW);
  EXPECT_EQ(ServiceAnswer(SYS_read | 0x40000000), SECCOMP_RET_KILL_PROCESS);
  EXPECT_EQ(ServiceAnswer(SYS_read, {}, AUDIT_ARCH_I386), SECCOMP_RET_KILL_PROCESS);
}

TEST(ServiceFilter, RefusesExecutableMemory) {
  for (const int call : {SYS_mmap, SYS_mprotect}) {
    for (uint64_t protection = 0; protection < 16; ++protection) {
      const uint32_t expected = (protection & PROT_EXEC) != 0 ? Errno(ENOSYS) : SECCOMP_RET_ALLOW;
      EXPECT_EQ(ServiceAnswer(call, {0, 4096, protection}), expected) << protection;
      EXPECT_EQ(ServiceAnswer(call, {0, 4096, protection | kHighBit}), expected) << protection;
    }
  }
}

// A socket of datagrams could send to any address.
TEST(ServiceFilter, AllowsOneKindOfSocketPairAndOneIoctl) {
  EXPECT_EQ(ServiceAnswer(SYS_socketpair, {AF_UNIX, SOCK_SEQPACKET}), SECCOMP_RET_ALLOW);
  EXPECT_EQ(ServiceAnswer(SYS_socketpair, {AF_UNIX, SOCK_DGRAM}), Errno(ENOSYS));
  EXPECT_EQ(ServiceAnswer(SYS_socketpair, {AF_TIPC, SOCK_SEQPACKET}), Errno(ENOSYS));
  EXPECT_EQ(ServiceAnswer(SYS_ioctl, {0, TIOCSWINSZ}), SECCOMP_RET_ALLOW);
  EXPECT_EQ(ServiceAnswer(SYS_ioctl, {0, TIOCSTI}), Errno(ENOSYS));
}

}  // namespace
}  // namespace proctor::supervisor::service
