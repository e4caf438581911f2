#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>

#include "common/base/error.h"
#include "tests/guards/fixture.h"

// Risky calls get arguments that the kernel refuses, so the control's errno shows that the call reached the kernel.
namespace proctor::supervisor {
namespace {

constexpr long kHighBit = 1L << 32;

void ExpectErrno(std::initializer_list<long> call, int unfiltered, int filtered) {
  EXPECT_EQ(Box().WithoutFilter().Syscall(call), unfiltered) << "system call " << *call.begin();
  EXPECT_EQ(Box().Syscall(call), filtered) << "system call " << *call.begin();
}

TEST(Seccomp, OtherAbisKillTheProcess) {
  for (const char* abi : {"i386", "x32"}) {
    EXPECT_EQ(Box().WithoutFilter().Probe({abi}), 0) << abi;
    EXPECT_EQ(Box().RunProbe({abi}).outcome.signal, SIGSYS) << abi;
  }
}

TEST(Seccomp, UnlistedCallsDoNotExist) {
  ExpectErrno({SYS_personality, 0xFFFFFFFF}, 0, ENOSYS);
  Box box;
  box.policy.syscalls.allow.insert("personality");
  EXPECT_EQ(box.Syscall({SYS_personality, 0xFFFFFFFF}), 0);
}

TEST(Seccomp, DeniedCallsFailQuietly) {
  Box box;
  box.policy.syscalls.allow.erase("getpriority");
  box.policy.syscalls.deny.insert("getpriority");
  const Words call = {"syscall", std::to_string(SYS_getpriority)};
  EXPECT_EQ(Box().Probe(call), 0);
  const Ran ran = box.RunProbe(call);
  EXPECT_EQ(ran.Number(), EPERM);
  EXPECT_TRUE(ran.outcome.violations.empty());
}

TEST(Seccomp, NoTypingIntoATerminal) {
  for (const long request : {TIOCSTI, TIOCLINUX}) {
    ExpectErrno({SYS_ioctl, -1, request}, EBADF, EPERM);
    ExpectErrno({SYS_ioctl, -1, request | kHighBit}, EBADF, EPERM);
  }
  ExpectErrno({SYS_ioctl, -1, TCGETS}, EBADF, EBADF);
}

TEST(Seccomp, NoNestedNamespaces) {
  for (const long flag : {CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWNET, CLONE_NEWPID}) {
    ExpectErrno({SYS_clone, flag | CLONE_THREAD}, EINVAL, EPERM);
  }
  ExpectErrno({SYS_unshare, CLONE_NEWUSER | 1}, EINVAL, EPERM);
  ExpectErrno({SYS_setns, -1}, EBADF, EPERM);
  ExpectErrno({SYS_clone3}, EINVAL, ENOSYS);
  EXPECT_EQ(Box().Probe({"thread"}), 0);
}

// A joined command is root's child. Root would not reap its sibling, and the PID namespace would never end.
TEST(Seccomp, NoChildForTheCallersParent) {
  ExpectErrno({SYS_clone, CLONE_PARENT | CLONE_THREAD}, EINVAL, EPERM);
  ExpectErrno({SYS_clone, CLONE_THREAD}, EINVAL, EINVAL);
}

TEST(Seccomp, NoIoUring) {
  for (const long call : {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register}) {
    EXPECT_NE(Box().WithoutFilter().Syscall({call, -1}), ENOSYS);
    EXPECT_EQ(Box().Syscall({call, -1}), ENOSYS);
  }
}

TEST(Seccomp, SocketFamiliesAreAllowlisted) {
  ExpectErrno({SYS_socket, AF_UNIX, SOCK_STREAM}, 0, 0);
  ExpectErrno({SYS_socket, AF_NETLINK, SOCK_DGRAM}, 0, EAFNOSUPPORT);
  ExpectErrno({SYS_socket, AF_NETLINK | kHighBit, SOCK_DGRAM}, 0, EAFNOSUPPORT);
  // An invalid type, so that no such socket is made and no module is loaded.
  for (const long family : {long{AF_VSOCK}, AF_VSOCK | kHighBit, long{AF_ALG}, long{AF_PACKET}}) {
    ExpectErrno({SYS_socket, family, 15}, EINVAL, EAFNOSUPPORT);
  }
}

TEST(Seccomp, AGrandchildsViolationIsRecordedByName) {
  const std::string line = fmt::format("({0} syscall {1} -1; {0} syscall {1} -1); exit 0", ProbePath(), SYS_ptrace);
  const Ran unfiltered = Box().WithoutFilter().Shell(line);
  EXPECT_EQ(unfiltered.Number(), ESRCH);
  EXPECT_TRUE(unfiltered.outcome.violations.empty());

  const Ran ran = Box().Shell(line);
  EXPECT_EQ(ran.Number(), EPERM);
  EXPECT_EQ(ran.outcome.exit_code, 0);
  ASSERT_EQ(ran.outcome.violations.size(), 1U);
  EXPECT_EQ(ran.outcome.violations[0].name, "ptrace");
  EXPECT_EQ(ran.outcome.violations[0].count, 2);
}

TEST(Seccomp, SysinfoGivesTheSandboxsOwnMemory) {
  Box box = Box().Limit(&Limits::memory_mb, 64);
  const Words pages = {"getconf", "_PHYS_PAGES"};
  const Ran answered = box.Run(pages);
  EXPECT_EQ(answered.out, "16384\n");
  EXPECT_TRUE(answered.outcome.violations.empty());
  EXPECT_EQ(Box(box).WithoutFilter().Run(pages).out, Outside(pages).out);
  for (const long address : {0L, -4096L}) EXPECT_EQ(box.Syscall({SYS_sysinfo, address}), EFAULT);
  box.policy.syscalls.record.insert(box.policy.syscalls.allow.extract("sysinfo"));
  EXPECT_EQ(box.Syscall({SYS_sysinfo, 0}), EPERM);
}

TEST(Seccomp, ANotificationNeverGrants) {
  ExpectErrno({SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER}, EFAULT, EPERM);
  ExpectErrno({SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0}, EFAULT, EFAULT);

  const Box no_listener = Box().Replace("load the seccomp filter", [](const Plan& plan) noexcept {
    const std::string& program = plan.spec.allowlist_filter;
    const sock_fprog header{static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                            reinterpret_cast<sock_filter*>(const_cast<char*>(program.data()))};
    return Status(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &header));
  });
  EXPECT_EQ(no_listener.Syscall({SYS_ptrace, -1}), ENOSYS);
}

}  // namespace
}  // namespace proctor::supervisor
