#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdlib>

#include "common/base/error.h"
#include "common/text/text.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kNone = "0000000000000000";

std::string OwnStatus(const Box& box) { return box.Run({"cat", "/proc/self/status"}).out; }

TEST(Identity, OnlyIntendedDescriptorsArrive) {
  const Fd leaked(::fcntl(Open("/dev/null", O_RDONLY).get(), F_DUPFD, 200));
  EXPECT_EQ(Box().Without({"close other descriptors"}).Syscall({SYS_fcntl, leaked.get(), F_GETFD}), 0);
  EXPECT_EQ(Box().Syscall({SYS_fcntl, leaked.get(), F_GETFD}), EBADF);
  EXPECT_EQ(Box().Run({"ls", "/proc/self/fd"}).out, "0\n1\n2\n3\n");  // 3 is the folder being listed.
}

TEST(Identity, TheEnvironmentIsBuiltFromEmpty) {
  ::setenv("PROCTOR_TEST_CANARY", "secret", 1);
  EXPECT_THAT(Outside({"env"}).out, HasSubstr("PROCTOR_TEST_CANARY"));
  EXPECT_EQ(Box().Run({"env"}).out,
            "HOME=/tmp\nLANG=C.UTF-8\nLSAN_OPTIONS=detect_leaks=0\nPATH=/usr/local/bin:/usr/bin:/bin\n"
            "PERL_HASH_SEED=0\nPYTHONHASHSEED=0\nUSER=sandbox\n");
}

TEST(Identity, TheWorkloadHasNoTerminal) {
  EXPECT_EQ(Box().Without({"start a session"}).Probe({"leads-session"}), 0);
  EXPECT_EQ(Box().Probe({"leads-session"}), 1);
  EXPECT_EQ(Box().Shell("test -p /dev/stdin -a -p /dev/stdout -a -p /dev/stderr").outcome.exit_code, 0);
}

TEST(Identity, TheWorkloadIsNotPid1) {
  EXPECT_EQ(Outside({"unshare", "--pid", "--fork", ProbePath(), "raise", "15"}).outcome.exit_code, 0);
  const Outcome raised = Box().RunProbe({"raise", "15"}).outcome;
  EXPECT_EQ(raised.signal, SIGTERM);
  EXPECT_EQ(raised.exit_code, -1);
  const Outcome exited = Box().Shell("exit 143").outcome;
  EXPECT_EQ(exited.signal, 0);
  EXPECT_EQ(exited.exit_code, 143);
}

TEST(Identity, SignalStateIsClean) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  ::sigprocmask(SIG_BLOCK, &blocked, nullptr);  // The supervisor also ignores SIGPIPE.
  const std::string inherited = OwnStatus(Box().Without({"reset signals"}));
  const std::string clean = OwnStatus(Box());
  ::sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  for (const char* field : {"SigIgn", "SigBlk"}) {
    EXPECT_NE(StatusField(inherited, field), kNone);
    EXPECT_EQ(StatusField(clean, field), kNone);
  }
  const Ran ran = Outside({"env", "--ignore-signal=CHLD,PIPE", Proctord(), "exec", "--", "cat", "/proc/self/status"});
  EXPECT_EQ(ran.outcome.exit_code, 0) << ran.err;
  EXPECT_EQ(StatusField(ran.out, "SigIgn"), kNone);
}

TEST(Identity, Pid1CannotBeSignalledOrInspected) {
  const Box same_user =
      Box().Replace("drop init's privileges", [](const Plan& plan) noexcept { return DropPrivileges(plan.uid); });
  EXPECT_EQ(same_user.Syscall({SYS_kill, 1, 0}), 0);
  EXPECT_EQ(Box().Syscall({SYS_kill, 1, 0}), EPERM);
  // Not dumpable, so not even its own user can look inside.
  EXPECT_EQ(Box(same_user).WithPlainProc().Probe({"open", "/proc/1/exe"}), EACCES);
  EXPECT_EQ(Box(same_user).WithPlainProc().Probe({"open", "/proc/2/exe"}), 0);
}

TEST(Identity, Pid1HoldsNothing) {
  const Box spy = Box().WithoutDrop().WithPlainProc();
  const std::string status = spy.Run({"cat", "/proc/1/status"}).out;
  EXPECT_EQ(StatusField(status, "CapPrm"), kNone);
  EXPECT_THAT(StatusField(status, "Uid"), testing::StartsWith("19000"));
  EXPECT_THAT(spy.Run({"readlink", "/proc/1/exe"}).out, HasSubstr("proctor-init"));  // A fresh image, not our memory.
  EXPECT_EQ(spy.Run({"ls", "/proc/1/fd"}).out, "1\n");
  EXPECT_NE(StatusField(Box(spy).Without({"drop init's privileges"}).Run({"cat", "/proc/1/status"}).out, "CapPrm"),
            kNone);
}

TEST(Identity, PrivilegeIsGoneForGood) {
  const std::string kept = OwnStatus(Box().WithoutDrop());
  const std::string dropped = OwnStatus(Box());
  for (const char* set : {"CapPrm", "CapEff", "CapBnd"}) EXPECT_NE(StatusField(kept, set), kNone);
  for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"})
    EXPECT_EQ(StatusField(dropped, set), kNone);
  EXPECT_EQ(StatusField(dropped, "Groups"), "");
  EXPECT_EQ(Box().WithoutDrop().Syscall({SYS_setuid, 0}), 0);
  EXPECT_EQ(Box().Syscall({SYS_setuid, 0}), EPERM);

  const Words securebits = {"syscall-result", std::to_string(SYS_prctl), std::to_string(PR_GET_SECUREBITS)};
  EXPECT_EQ(Box().WithoutDrop().Probe(securebits) & 3, 0);
  EXPECT_EQ(Box().Probe(securebits) & 3, 3);  // NOROOT, locked.
  EXPECT_EQ(StatusField(OwnStatus(Box().WithoutFilter().Without({"set no_new_privs"})), "NoNewPrivs"), "0");
  EXPECT_EQ(StatusField(dropped, "NoNewPrivs"), "1");
}

TEST(Identity, KeyringsCarryNothingIn) {
  const long ours = Check(::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr), "join a keyring");
  const Words session = {"syscall-result", std::to_string(SYS_keyctl), std::to_string(KEYCTL_GET_KEYRING_ID),
                         std::to_string(KEY_SPEC_SESSION_KEYRING)};
  EXPECT_EQ(Box().WithoutFilter().Without({"join a new keyring"}).Probe(session), ours);
  EXPECT_THAT(Box().WithoutFilter().Probe(session), testing::AllOf(testing::Gt(0), testing::Ne(ours)));
  for (const long call : {SYS_keyctl, SYS_add_key, SYS_request_key}) {
    EXPECT_NE(Box().WithoutFilter().Syscall({call}), ENOSYS);
    EXPECT_EQ(Box().Syscall({call}), ENOSYS);
  }
}

TEST(Identity, ALiveSandboxsUidIsNeverLeasedAgain) {
  const auto leases = [](uid_t wanted) {
    for (int i = 0; i < 32768; ++i) {
      if (UidLease().uid() == wanted) return true;
    }
    return false;
  };
  Running first(Box(), {"/bin/sh", "-c", "id -u; read _"});
  const auto uid = static_cast<uid_t>(std::stoul(first.AwaitLine()));
  EXPECT_FALSE(leases(uid));
  EXPECT_TRUE(leases(UidLease().uid() + 2));
}

TEST(Identity, OtherProcessesDoNotExist) {
  const long test = ::getpid();
  EXPECT_EQ(Box().WithoutDrop().WithoutNamespace(CLONE_NEWPID).Syscall({SYS_kill, test, 0}), 0);
  EXPECT_EQ(Box().WithoutDrop().Syscall({SYS_kill, test, 0}), ESRCH);
}

TEST(Identity, SystemVIpcIsPrivate) {
  const key_t key = 0x50520000 + ::getpid();
  const int segment = Check(::shmget(key, 4096, IPC_CREAT | IPC_EXCL | 0666), "create a segment");
  EXPECT_EQ(Box().WithoutNamespace(CLONE_NEWIPC).Syscall({SYS_shmget, key}), 0);
  EXPECT_EQ(Box().Syscall({SYS_shmget, key}), ENOENT);
  ::shmctl(segment, IPC_RMID, nullptr);
}

TEST(Identity, TheHostsNameAndCgroupsAreHidden) {
  const std::string host = Outside({"uname", "-n"}).out;
  EXPECT_EQ(Box().WithoutNamespace(CLONE_NEWUTS).Run({"uname", "-n"}).out, host);
  EXPECT_EQ(Box().Run({"uname", "-n"}).out, "sandbox\n");
  EXPECT_EQ(Outside({"uname", "-n"}).out, host);

  const Words cgroups = {"cat", "/proc/self/cgroup"};
  EXPECT_THAT(Box().Without({"create a cgroup namespace"}).Run(cgroups).out, HasSubstr("/proctor-"));
  EXPECT_THAT(Box().Run(cgroups).out, Not(HasSubstr("proctor")));
}

// Not a guard but a documented gap: real tools need locks.
TEST(Identity, LocksOnASharedFileCrossSandboxes) {
  const Box box = Box().With(NewFile(NewFolder() / "shared"), "/shared");
  Running holder(box, {ProbePath(), "lock", "/shared"});
  EXPECT_EQ(holder.AwaitLine(), "0");
  EXPECT_EQ(box.Probe({"lock", "/shared"}), EWOULDBLOCK);
  holder.Finish();
  EXPECT_EQ(box.Probe({"lock", "/shared"}), 0);
}

}  // namespace
}  // namespace proctor::supervisor
