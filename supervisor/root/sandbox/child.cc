#include "supervisor/root/sandbox/child.h"

#include "supervisor/root/cgroup/systemd.h"

namespace proctor::supervisor {

bool Child::Clone(uint64_t namespaces, int cgroup) {
  int pidfd = -1;
  clone_args args{};
  args.flags = namespaces | CLONE_PIDFD | (cgroup >= 0 ? CLONE_INTO_CGROUP : 0);
  args.pidfd = reinterpret_cast<uintptr_t>(&pidfd);
  args.exit_signal = SIGCHLD;
  args.cgroup = static_cast<uint64_t>(std::max(cgroup, 0));
  pid_ = Check(Clone3(args), "create the sandbox's process");
  if (pid_ != 0) pidfd_ = Fd(pidfd);
  return pid_ == 0;
}

void Child::Signal(int signal) const {
  if (pidfd_ && ::syscall(SYS_pidfd_send_signal, pidfd(), signal, nullptr, 0) != 0 && errno != ESRCH)
    Check(-1, "send a signal");
}

// With PTRACE_TRACEME, its threads can make us their tracer. We then hear of their stops, and must reap them first.
// They are found by its process group, which it leads once it has a session.
std::optional<int> Child::TryReap() {
  int status = 0;
  for (pid_t changed = 0; changed != pid_ || WIFSTOPPED(status);) {
    changed = ::waitpid(-pid_, &status, WNOHANG);
    if (changed <= 0) changed = Check(::waitpid(pid_, &status, WNOHANG), "wait for a command");
    if (changed == 0) return std::nullopt;
  }
  pidfd_.Close();
  return status;
}

Child::~Child() {
  const double deadline = Now() + 600;  // The end of a pid 1 frees its sandbox's files.
  try {
    for (Signal(SIGKILL); pidfd_ && !TryReap(); AwaitReadable(pidfd(), 50))
      if (Now() > deadline) Fail("a process outlived SIGKILL");
  } catch (const std::exception& error) {
    fmt::print(stderr, "proctord: {}\n", error.what());
  }
}

InNamespace::InNamespace(int pidfd, int type, const char* name)
    : own_(Open(std::string("/proc/self/ns/") + name, O_RDONLY)) {
  Check(::setns(pidfd, type), "enter the sandbox's namespace", name);
}

InNamespace::~InNamespace() {
  if (::setns(own_.get(), 0) != 0) std::abort();  // Every later sandbox would be made inside this one.
}

std::vector<Fd> MakeStandardPipes(uid_t uid, std::vector<Fd>& ours) {
  std::vector<Fd> theirs;
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    Pipe pipe = MakePipe();
    if (stream == STDIN_FILENO) std::swap(pipe.read, pipe.write);
    // Opening /dev/stdout opens the pipe anew, which only its owner may do.
    Check(::fchown(pipe.write.get(), uid, uid), "hand a pipe to the sandbox");
    SetNonBlocking(ours.emplace_back(std::move(pipe.read)));
    theirs.push_back(Spare(pipe.write));
  }
  return theirs;
}

std::optional<std::pair<Report::Type, std::vector<Fd>>> ReceiveReport(const Fd& reports, const Recipe& recipe,
                                                                      const std::string& program) {
  Report report;
  Packet packet = ReceivePacket(reports.get(), &report, sizeof report);
  // A pid 1 that fails with the cgroup unread resets the socket, which shows once, ahead of its report.
  if (packet.size == 0) packet = ReceivePacket(reports.get(), &report, sizeof report);
  if (packet.size == 0) return std::nullopt;
  if (report.error == 0) return std::pair(report.type, std::move(packet.fds));
  const Step& step = (report.type == Report::Type::kInitFailed   ? recipe.init
                      : report.type == Report::Type::kJoinFailed ? recipe.join
                                                                 : recipe.workload)
                         .at(report.step);
  const std::error_code code(report.error, std::generic_category());
  if (&step == &recipe.workload.back()) throw ExecError(code, "cannot execute " + program);
  if (step.blames_command) throw ExecError(code, fmt::format("cannot {}", step.name));
  throw std::system_error(code, fmt::format("sandbox set-up: cannot {}", step.name));
}

void SetWaitStatus(int status, Ending& ending) {
  if (WIFEXITED(status)) ending.exit_code = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) ending.signal = WTERMSIG(status);
}

Reply ReplyTo(const std::runtime_error& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  const int number = system != nullptr ? system->code().value() : 0;
  return {number != 0 ? number : -1, dynamic_cast<const ExecError*>(&error) != nullptr, error.what()};
}

}  // namespace proctor::supervisor
