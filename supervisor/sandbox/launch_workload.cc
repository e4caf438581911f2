// The steps of the workload. It is root with every capability until "drop privileges".
#include <grp.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>

#include "common/wire/packet.h"
#include "supervisor/sandbox/landlock.h"
#include "supervisor/sandbox/launch.h"
#include "supervisor/sandbox/syscalls.h"

namespace proctor {
namespace {

// libcap allocates. That is safe after clone here, because the supervisor has one thread.
class Capabilities {
 public:
  explicit Capabilities(cap_t sets) noexcept : sets_(sets) {}
  Capabilities(const Capabilities&) = delete;
  Capabilities& operator=(const Capabilities&) = delete;
  ~Capabilities() { cap_free(sets_); }
  cap_t get() const noexcept { return sets_; }

 private:
  cap_t sets_;
};

int WaitForInit(const Plan& plan) noexcept {
  ::close(plan.go_write);
  char go = 0;
  return ::read(plan.go_read, &go, 1) == 1 ? 0 : ESRCH;
}

// "0" in `tasks` moves only the calling thread, which spares the kernel a global lock.
int JoinV1Cgroups(const Plan& plan) noexcept {
  for (const Fd& tasks : std::span(plan.cgroup).subspan(1)) {
    if (::write(tasks.get(), "0", 1) != 1) return errno;
  }
  return 0;
}

// After joining, so that the sandbox's cgroups are the namespace's roots.
int UnshareCgroups(const Plan& /*plan*/) noexcept { return Status(::unshare(CLONE_NEWCGROUP)); }

int NewSession(const Plan& /*plan*/) noexcept {
  ::umask(022);
  return Status(::setsid());
}

int PlaceDescriptors(const Plan& plan) noexcept {
  for (size_t i = 0; i < plan.fds.size(); ++i) {
    if (::dup2(plan.fds[i].get(), static_cast<int>(i)) < 0) return errno;
  }
  return 0;
}

int SetLimit(__rlimit_resource resource, rlim_t value) noexcept {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return errno;
  limit.rlim_cur = limit.rlim_max = std::min(value, limit.rlim_max);
  return Status(::setrlimit(resource, &limit));
}

int SetResourceLimits(const Plan& plan) noexcept {
  // A limit of exactly 1 is the one value that stops a dump to a pipe.
  const rlimit core{plan.pipes_core_dumps ? 1U : 0U, plan.pipes_core_dumps ? 1U : 0U};
  if (::setrlimit(RLIMIT_CORE, &core) != 0) return errno;
  if (const int error = SetLimit(RLIMIT_RTPRIO, 0)) return error;
  if (const int error = SetLimit(RLIMIT_NICE, 0)) return error;
  return SetLimit(RLIMIT_FSIZE, static_cast<rlim_t>(plan.policy.limits.file_size_mb) << 20);
}

int DropWorkloadPrivileges(const Plan& plan) noexcept { return DropPrivileges(plan.uid); }

int JoinNewKeyring(const Plan& /*plan*/) noexcept {
  const int error = Status(::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr));
  return error == ENOSYS ? 0 : error;  // A kernel without keyrings has none to inherit.
}

int VerifyDrop(const Plan& plan) noexcept {
  const Capabilities none(cap_init());
  const Capabilities held(cap_get_proc());
  bool dropped = cap_compare(none.get(), held.get()) == 0 && ::setuid(0) != 0 && ::setgid(0) != 0 &&
                 ::getuid() == plan.uid && ::getegid() == plan.uid && ::getgroups(0, nullptr) == 0;
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    dropped = dropped && cap_get_bound(capability) == 0;
  }
  return dropped ? 0 : EPERM;
}

int EnterDirectory(const Plan& plan) noexcept { return Status(::chdir(plan.directory)); }

int ForbidNewPrivileges(const Plan& /*plan*/) noexcept { return Status(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); }

int ApplyLandlock(const Plan& plan) noexcept {
  return plan.landlock_abi == 0 ? 0 : EnforceLandlock(plan.landlock_abi, plan.root);
}

int CloseOtherDescriptors(const Plan& plan) noexcept {
  return Status(::close_range(static_cast<unsigned>(plan.fds.size()), ~0U, CLOSE_RANGE_CLOEXEC));
}

// Late, because until exec we still hold all of the supervisor's descriptors. Closing one makes room for the listener.
int LimitOpenFiles(const Plan& plan) noexcept {
  ::close(kFirstSpareFd - 1);
  return SetLimit(RLIMIT_NOFILE, static_cast<rlim_t>(plan.policy.limits.open_files));
}

long Load(const BpfProgram& program, unsigned long flags) noexcept {
  const sock_fprog header{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &header);
}

int LoadFilter(const Plan& plan) noexcept {
  if (Load(plan.filter.arguments, 0) != 0) return errno;
  // With this flag (Linux 5.19), neither a signal nor the freezer takes back a call that the supervisor has seen.
  // Without it, a held call would start again when it is thawed, and be held again.
  constexpr unsigned long kWaitKillable = 1U << 5;
  long loaded = Load(plan.filter.allowlist, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  if (loaded < 0 && errno == EINVAL && plan.policy.on_violation != Response::kHold) {
    loaded = Load(plan.filter.allowlist, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  }
  const std::array<int, 1> listener = {static_cast<int>(loaded)};
  if (listener[0] < 0) return errno;
  const Report report{Report::Type::kListener, 0, 0};
  return SendPacket(plan.report, &report, sizeof report, listener);
}

int Execute(const Plan& plan) noexcept {
  int error = ENOENT;
  for (const std::string& path : plan.candidates) {
    ::execve(path.c_str(), plan.argv.data(), plan.environment.data());
    if (errno != ENOENT) error = errno;
  }
  return error;
}

}  // namespace

int DropPrivileges(uid_t uid) noexcept {
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    if (cap_drop_bound(capability) != 0) return errno;
  }
  const unsigned locked = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
                          SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_KEEP_CAPS_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
                          SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;
  if (cap_set_secbits(locked) != 0 || ::setgroups(0, nullptr) != 0 || ::setresgid(uid, uid, uid) != 0 ||
      ::setresuid(uid, uid, uid) != 0) {
    return errno;
  }
  // NO_SETUID_FIXUP kept the capabilities across setresuid. Emptying these sets empties the ambient one too.
  const Capabilities none(cap_init());
  return Status(cap_set_proc(none.get()));
}

const std::vector<Step>& WorkloadSteps() {
  static const std::vector<Step> steps = {{"join the v1 cgroups", JoinV1Cgroups},
                                          {"create a cgroup namespace", UnshareCgroups},
                                          {"start a session", NewSession},
                                          {"set resource limits", SetResourceLimits},
                                          {"drop privileges", DropWorkloadPrivileges},
                                          {"join a new keyring", JoinNewKeyring},
                                          {"verify that privileges are gone", VerifyDrop},
                                          {"enter the working directory", EnterDirectory},
                                          {"set no_new_privs", ForbidNewPrivileges},
                                          {"apply Landlock", ApplyLandlock},
                                          {"wait for proctor-init", WaitForInit},
                                          {"place descriptors", PlaceDescriptors},
                                          {"close other descriptors", CloseOtherDescriptors},
                                          {"limit open files", LimitOpenFiles},
                                          {"load the seccomp filter", LoadFilter},
                                          {"execute the program", Execute}};
  return steps;
}

}  // namespace proctor
