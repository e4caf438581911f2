// The steps of a workload, or of a command that has joined. It is root with every capability until "drop privileges".

#include "supervisor/root/sandbox/landlock.h"
#include "supervisor/root/sandbox/launch.h"

namespace proctor::supervisor {
namespace {

int WaitForInit(const Plan& plan) noexcept {
  char go = 0;
  return !plan.go.read || ::read(plan.go.read.get(), &go, 1) == 1 ? 0 : ESRCH;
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

int NewSession(const Plan& plan) noexcept {
  ::umask(022);
  return Status(::setsid() < 0 ? -1 : plan.terminal ? ::ioctl(plan.fds[0].get(), TIOCSCTTY, 0) : 0);
}

int PlaceDescriptors(const Plan& plan) noexcept {
  for (size_t i = 0; i < plan.fds.size(); ++i) {
    if (::dup2(plan.fds[i].get(), static_cast<int>(i)) < 0) return errno;
  }
  return 0;
}

int SetResourceLimits(const Plan& plan) noexcept {
  for (const ResourceLimit& limit : plan.rlimits) {
    if (::setrlimit(limit.resource, &limit.value) != 0) return errno;
  }
  return 0;
}

int ChooseCpus(const Plan& plan) noexcept { return plan.spec.cpu_count > 0 ? PinToCpus(plan.spec.cpu_count) : 0; }

int DropWorkloadPrivileges(const Plan& plan) noexcept {
  return plan.ids.empty() ? DropPrivileges(plan.uid) : EnterUserNamespace(plan);
}

// As root, so that a sandbox which has used up its quota of keys cannot make a later command's launch fail.
int JoinNewKeyring(const Plan& /*plan*/) noexcept {
  const int error = Status(::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr));
  return error == ENOSYS ? 0 : error;  // A kernel without keyrings has none to inherit.
}

int VerifyDrop(const Plan& plan) noexcept {
  if (!plan.ids.empty()) return VerifyUserNamespace(plan);
  const Capabilities none(cap_init(), cap_free);
  const Capabilities held(cap_get_proc(), cap_free);
  bool dropped = cap_compare(none.get(), held.get()) == 0 && ::setuid(0) != 0 && ::setgid(0) != 0 &&
                 ::getuid() == plan.uid && ::getegid() == plan.uid && ::getgroups(0, nullptr) == 0;
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    dropped = dropped && cap_get_bound(capability) == 0;
  }
  return dropped ? 0 : EPERM;
}

int EnterDirectory(const Plan& plan) noexcept { return Status(::chdir(plan.command.directory.c_str())); }

int ForbidNewPrivileges(const Plan& /*plan*/) noexcept { return Status(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); }

int ApplyLandlock(const Plan& plan) noexcept {
  return plan.landlock_abi == 0 ? 0 : EnforceLandlock(plan.landlock_abi, *plan.root);
}

// Now, and not at exec. Otherwise a working directory of /proc/self/fd/N would lead out of the sandbox, and a process
// with the sandbox's own ids would hold root's descriptors. The two that stay close at exec.
int CloseOtherDescriptors(const Plan& plan) noexcept {
  auto next = static_cast<int>(plan.fds.size());
  const auto close_up_to = [&](int end) {
    return end <= next || ::close_range(static_cast<unsigned>(next), static_cast<unsigned>(end - 1), 0) == 0;
  };
  const int report = plan.report.get();
  for (const int kept : {std::min(report, plan.go.read.get()), std::max(report, plan.go.read.get())}) {
    if (!close_up_to(kept)) return errno;
    next = std::max(next, kept + 1);
  }
  return close_up_to(INT_MAX) ? 0 : errno;
}

long Load(const std::string& program, unsigned long flags) noexcept {
  const sock_fprog header{static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                          reinterpret_cast<sock_filter*>(const_cast<char*>(program.data()))};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &header);
}

int LoadFilter(const Plan& plan) noexcept {
  if (Load(plan.spec.argument_filter, 0) != 0) return errno;
  // With this flag (Linux 5.19), neither a signal nor the freezer takes back a call that the supervisor has seen.
  // Without it, a held call would start again when it is thawed, and be held again.
  constexpr unsigned long kWaitKillable = 1U << 5;
  long loaded = Load(plan.spec.allowlist_filter, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  if (loaded < 0 && errno == EINVAL && plan.spec.on_violation != Response::kHold) {
    loaded = Load(plan.spec.allowlist_filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  }
  const std::array<int, 1> listener = {static_cast<int>(loaded)};
  if (listener[0] < 0) return errno;
  const Report report{Report::Type::kListener, 0, 0};
  return SendPacket(plan.report.get(), &report, sizeof report, listener);
}

int Execute(const Plan& plan) noexcept {
  int error = ENOENT;
  for (const std::string& path : plan.command.candidates) {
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
  // The change of ids makes us dumpable if fs.suid_dumpable says so. Until that is undone, our capabilities keep others
  // of this user id from tracing us.
  if (cap_set_secbits(locked) != 0 || ::setgroups(0, nullptr) != 0 || ::setresgid(uid, uid, uid) != 0 ||
      ::setresuid(uid, uid, uid) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0) {
    return errno;
  }
  // NO_SETUID_FIXUP kept the capabilities across setresuid. Emptying these sets empties the ambient one too.
  const Capabilities none(cap_init(), cap_free);
  return Status(cap_set_proc(none.get()));
}

const std::vector<Step>& WorkloadSteps() {
  static const std::vector<Step> steps = {{"join the v1 cgroups", JoinV1Cgroups},
                                          {"create a cgroup namespace", UnshareCgroups},
                                          {"start a session", NewSession},
                                          {"join a new keyring", JoinNewKeyring},
                                          {"place descriptors", PlaceDescriptors},
                                          {"close other descriptors", CloseOtherDescriptors},
                                          {"set resource limits", SetResourceLimits},
                                          {"drop privileges", DropWorkloadPrivileges},
                                          {"verify that privileges are gone", VerifyDrop},
                                          {"enter the working directory", EnterDirectory, true},
                                          {"set no_new_privs", ForbidNewPrivileges},
                                          {"apply Landlock", ApplyLandlock},
                                          {"wait for proctor-init", WaitForInit},
                                          {"choose CPUs", ChooseCpus},
                                          {"load the seccomp filter", LoadFilter},
                                          {"execute the program", Execute, true}};
  return steps;
}

}  // namespace proctor::supervisor
