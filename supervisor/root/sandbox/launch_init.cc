// The steps of pid 1, and those that a command takes to join it. Pid 1 is root with every capability until "drop
// init's privileges".

#include "supervisor/root/sandbox/launch.h"
#include "supervisor/root/tripwires/redirect_network.h"

namespace proctor::supervisor {
namespace {

int WriteSetting(const char* path, std::string_view value) noexcept {
  const Fd file(::open(path, O_WRONLY | O_CLOEXEC));
  return file ? Status(::write(file.get(), value.data(), value.size())) : errno;
}

int AttachAt(const Plan& plan, int tree, const char* path) noexcept {
  const Fd target(OpenAt2(plan.root->tree.get(), path + 1, O_PATH, kBeneathNoLinks));
  if (!target) return errno;
  return Status(::move_mount(tree, "", target.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

// Once only the supervisor holds its end, a hang-up on ours means that the supervisor is gone.
int CloseSupervisorEnd(const Plan& plan) noexcept { return Status(::close(plan.supervisor_end)); }

// The dearest namespace. Made here, and not by the clone, it leaves the supervisor free meanwhile.
int UnshareNetwork(const Plan& plan) noexcept {
  if (plan.network) return Status(::setns(plan.network.get(), CLONE_NEWNET));
  return Status(::unshare(static_cast<int>(plan.recipe.namespaces & CLONE_NEWNET)));
}

int MakeMountsPrivate(const Plan& /*plan*/) noexcept {
  return Status(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
}

int AttachMounts(const Plan& plan) noexcept {
  if (::move_mount(plan.root->tree.get(), "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) != 0) return errno;
  for (const Mount& mount : plan.root->mounts) {
    if (const int error = AttachAt(plan, mount.tree.get(), mount.path.c_str())) return error;
  }
  return 0;
}

// Read-only as a whole, which covers sys and sysrq-trigger and also the workload's own mem and oom_score_adj.
// subset=pid would hide meminfo and cpuinfo, which honest programs read.
int MountProc(const Plan& plan) noexcept {
  const char* hidden = plan.spec.root != 0 ? "off" : "invisible";  // An image's root must see its other users.
  const Fd context(::fsopen("proc", FSOPEN_CLOEXEC));
  if (!context || ::fsconfig(context.get(), FSCONFIG_SET_STRING, "hidepid", hidden, 0) != 0 ||
      ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return errno;
  }
  const Fd proc(::fsmount(context.get(), FSMOUNT_CLOEXEC,
                          MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC));
  // The root has the sandbox's own figures at this path, until /proc covers them.
  const Fd figures(proc ? OpenAt2(plan.root->tree.get(), kMemoryInfoFile + 1, O_PATH, kBeneathNoLinks) : -1);
  const Fd memory(figures ? ::open_tree(figures.get(), "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC) : -1);
  if (const int error = memory ? AttachAt(plan, proc.get(), "/proc") : errno) return error;
  if (const int error = AttachAt(plan, memory.get(), kMemoryInfoFile)) return error;
  if (!plan.root->boot_id) return 0;
  return Status(
      ::move_mount(plan.root->boot_id.get(), "", proc.get(), "sys/kernel/random/boot_id", MOVE_MOUNT_F_EMPTY_PATH));
}

// The guest's service is shielded from the OOM killer, and a sandbox must not inherit that. This needs the old /proc.
int ExposeToOomKiller(const Plan& /*plan*/) noexcept { return WriteSetting("/proc/self/oom_score_adj", "1000"); }

// An image's root has no capability over its network. This needs the old /proc too.
int OpenLowPorts(const Plan& plan) noexcept {
  return plan.spec.root != 0 ? WriteSetting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") : 0;
}

int EnterRoot(const Plan& plan) noexcept {
  if (::fchdir(plan.root->tree.get()) != 0 || ::syscall(SYS_pivot_root, ".", ".") != 0) return errno;
  return ::umount2(".", MNT_DETACH) != 0 ? errno : Status(::chdir("/"));
}

int SetHostName(const Plan& /*plan*/) noexcept {
  if (::sethostname(kHostName, std::strlen(kHostName)) != 0) return errno;
  return Status(::setdomainname("", 0));
}

int RaiseLoopback(const Plan& plan) noexcept {
  if (!plan.spec.loopback) return 0;
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP;
  return socket ? Status(::ioctl(socket.get(), SIOCSIFFLAGS, &request)) : errno;
}

// A socket stays in the network namespace that it was made in, whoever holds it. The supervisor gets the only copy.
int OpenEndpoint(const Plan& plan) noexcept {
  if (plan.spec.port == 0) return 0;
  const Fd socket = ListenOnLoopback(plan.spec.port);
  if (!socket) return errno;
  const Report report{Report::Type::kEndpoint, 0, 0};
  return SendPacket(plan.report.get(), &report, sizeof report, std::array{socket.get()});
}

int OpenHoneynet(const Plan& plan) noexcept {
  if (!plan.spec.honeynet) return 0;
  RedirectedNetwork network;
  if (const int error = RedirectNetwork(network)) return error;
  std::array<int, 7> fds = {network.steering.get()};
  size_t count = 1;
  for (const Fd& socket : network.sockets) {
    if (socket) fds[count++] = socket.get();
  }
  const Report report{Report::Type::kHoneynet, 0, 0};
  return SendPacket(plan.report.get(), &report, sizeof report, std::span(fds).first(count));
}

// Here, so that proctor-init and the workload both get them. An ignored SIGCHLD would break either's wait().
int ResetSignals(const Plan& /*plan*/) noexcept {
  // Raw calls, because glibc refuses to touch the two signals that it keeps for threads.
  const std::array<uint64_t, 4> zeros{};
  for (int signal = 1; signal < NSIG; ++signal) {
    if (signal == SIGKILL || signal == SIGSTOP) continue;
    if (::syscall(SYS_rt_sigaction, signal, zeros.data(), nullptr, sizeof zeros[0]) != 0) return errno;
  }
  return Status(::syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros.data(), nullptr, sizeof zeros[0]));
}

// Here, because a real-time process may be unable to join a cgroup.
int ResetInheritedState(const Plan& plan) noexcept { return ResetProcessState(plan.spec.fixed_addresses); }

int ReceiveCgroup(const Plan& plan) noexcept try {
  char byte = 0;
  plan.cgroup = ReceivePacket(plan.report.get(), &byte, 1).fds;
  return plan.cgroup.empty() ? ESRCH : 0;
} catch (const std::exception&) {
  return EIO;
}

int ForkWorkload(const Plan& plan) noexcept {
  if (plan.spec.joinable()) return 0;
  clone_args args{};
  args.flags = CLONE_INTO_CGROUP;
  args.exit_signal = SIGCHLD;
  args.cgroup = static_cast<uint64_t>(plan.cgroup.front().get());
  plan.workload_pid = Clone3(args);
  if (plan.workload_pid != 0) return Status(plan.workload_pid);
  RunSteps(plan, plan.recipe.workload, Report::Type::kWorkloadFailed);
  ::_exit(127);
}

int DropInitPrivileges(const Plan& plan) noexcept {
  const int error = DropPrivileges(plan.init_uid);
  return error != 0 ? error : Status(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

// After the change of ids, which clears the signal. The supervisor may have died before it was set.
int DieWithSupervisor(const Plan& plan) noexcept {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0) return errno;
  pollfd lifeline{plan.report.get(), 0, 0};
  return ::poll(&lifeline, 1, 0) == 0 ? 0 : ESRCH;
}

// Until this exec, pid 1 holds a copy of root's memory and descriptors.
int ExecInit(const Plan& plan) noexcept {
  if (::dup2(plan.go.write.get(), 0) < 0 || ::dup2(plan.status.get(), 1) < 0 ||
      ::close_range(2, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
    return errno;
  }
  std::array<char, 16> pid{};
  std::to_chars(pid.data(), pid.data() + pid.size() - 1, plan.workload_pid);
  const std::array<const char*, 3> argv = {"proctor-init", pid.data(), nullptr};
  return Status(::syscall(SYS_execveat, plan.init_program.get(), "", argv.data(), &argv[2], AT_EMPTY_PATH));
}

// It was born in the PID namespace. Entering the mount namespace also leaves our root and working directory.
int JoinNamespaces(const Plan& plan) noexcept {
  return Status(::setns(plan.init_pidfd, static_cast<int>(plan.recipe.namespaces & ~uint64_t{CLONE_NEWPID})));
}

}  // namespace

Fd ListenOnLoopback(uint16_t port) noexcept {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  const int buffer_bytes = 128 << 10;  // Fixed, because this memory is the supervisor's and not the sandbox's.
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const bool ready = socket && ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                     ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes) == 0 &&
                     ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes) == 0 &&
                     ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                     ::listen(socket.get(), /*backlog=*/128) == 0;
  return ready ? std::move(socket) : Fd();
}

const Recipe& FullRecipe() {
  static const Recipe recipe{CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS,
                             {{"close the supervisor's end", CloseSupervisorEnd},
                              {"create a network namespace", UnshareNetwork},
                              {"make mounts private", MakeMountsPrivate},
                              {"set the OOM score", ExposeToOomKiller},
                              {"open the ports below 1024", OpenLowPorts},
                              {"attach mounts", AttachMounts},
                              {"mount /proc", MountProc},
                              {"enter the new root", EnterRoot},
                              {"set the host name", SetHostName},
                              {"raise the loopback interface", RaiseLoopback},
                              {"open the model endpoint", OpenEndpoint},
                              {"steer the network to the honeynet", OpenHoneynet},
                              {"reset signals", ResetSignals},
                              {"reset scheduling and personality", ResetInheritedState},
                              {"receive the cgroup", ReceiveCgroup},
                              {"fork the workload", ForkWorkload},
                              {"drop init's privileges", DropInitPrivileges},
                              {"tie init to the supervisor", DieWithSupervisor},
                              {"execute proctor-init", ExecInit}},
                             {{"set the OOM score", ExposeToOomKiller},
                              {"join the namespaces", JoinNamespaces},
                              {"reset signals", ResetSignals},
                              {"reset scheduling and personality", ResetInheritedState}},
                             WorkloadSteps()};
  return recipe;
}

void RunSteps(const Plan& plan, const std::vector<Step>& steps, Report::Type on_failure) noexcept {
  Report report{on_failure, 0, 0};
  while (report.step < steps.size() && (report.error = steps[report.step].run(plan)) == 0) ++report.step;
  if (report.error == 0) return;
  SendPacket(plan.report.get(), &report, sizeof report);
  ::_exit(127);
}

}  // namespace proctor::supervisor
