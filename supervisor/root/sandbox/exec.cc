// The commands that join a sandbox. Each starts as real root beside processes that may be hostile. They can stop it as
// soon as it has their user id, so we never wait for it.

#include "supervisor/root/cgroup/systemd.h"
#include "supervisor/root/sandbox/sandbox.h"

namespace proctor::supervisor {

constexpr size_t kMaxLiveExecs = 1024;  // An honest service stops far sooner.

// Adds the master to `ours`, and returns the command's three streams.
std::vector<Fd> Sandbox::OpenTerminal(const ExecSpec& spec, uid_t uid, std::vector<Fd>& ours) const {
  const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  const int master =
      ours.emplace_back(Check(::openat(devpts_.get(), "ptmx", flags | O_NONBLOCK), "open a terminal")).get();
  const winsize size{spec.rows, spec.columns, 0, 0};
  Check(::unlockpt(master) | ::ioctl(master, TIOCSWINSZ, &size), "set up a terminal");
  // By descriptor, so that no name in the sandbox's reach is involved.
  const Fd slave(Check(::ioctl(master, TIOCGPTPEER, flags), "open a terminal"));
  Check(::fchown(slave.get(), uid, uid), "hand a terminal to the sandbox");
  std::vector<Fd> theirs(3);
  for (Fd& fd : theirs) fd = Spare(slave);
  return theirs;
}

std::vector<Fd> Sandbox::Join(const ExecSpec& spec) {
  const int init = LiveInit().pidfd();
  const uid_t uid = IdsOf(spec.command)[0];
  if (!spec_.joinable() || execs_.size() >= kMaxLiveExecs || execs_.contains(spec.id)) Fail("it cannot be joined");
  // Apart until it has started, so that a failure leaves nothing behind.
  std::map<ObjectId, Exec> fresh;
  Exec& exec = fresh.try_emplace(spec.id, cgroup_, spec).first->second;
  exec.cgroup.CreateWithoutLimits();
  std::vector<Fd> ours;
  Plan plan = MakePlan(spec.command, spec.rows != 0 ? OpenTerminal(spec, uid, ours) : MakeStandardPipes(uid, ours),
                       exec.reports);
  plan.init_pidfd = init;
  plan.terminal = spec.rows != 0;
  plan.cgroup = cgroup_.WaysIn();
  plan.cgroup[0] = std::move(exec.cgroup.WaysIn()[0]);
  exec.oom_kills = cgroup_.OomKills();
  exec.started = tripwires_.ElapsedSec();
  exec.deadline = spec.timeout_sec > 0 ? OwnSec() + spec.timeout_sec : INFINITY;
  if (const InNamespace processes(init, CLONE_NEWPID, "pid"); exec.child.Clone(0, plan.cgroup[0].get())) {
    RunSteps(plan, recipe_.join, Report::Type::kJoinFailed);
    RunSteps(plan, recipe_.workload, Report::Type::kWorkloadFailed);
    ::_exit(127);
  }
  execs_.merge(fresh);
  return ours;
}

void Sandbox::Signal(ObjectId exec, int signal) const {
  const auto found = execs_.find(exec);
  if (found == execs_.end()) return;  // The notice of its end is on its way.
  // Until it has started it may be root, whose core dump would be written outside the sandbox.
  signal == 0 || found->second.reports ? found->second.cgroup.Kill() : found->second.child.Signal(signal);
}

// False once nothing of it is left. Its end kills nothing, while its timeout kills all that it started.
bool Sandbox::SuperviseExec(ObjectId id, Exec& exec) {
  const auto notify = [&](Notice::Type type) -> Notice& { return notices_.emplace_back(Notice{type, spec_.id, id}); };
  if (exec.child.pidfd() >= 0 && OwnSec() >= exec.deadline && !std::exchange(exec.timed_out, true))
    exec.cgroup.KillAndConfirmEmpty();
  while (exec.reports && AwaitReadable(exec.reports.get(), 0)) {
    Reply reply;
    try {
      if (TakeReport(exec.reports, exec.program)) continue;
    } catch (const std::system_error& error) {
      reply = ReplyTo(error);
    }
    exec.reports.Close();
    notify(Notice::Type::kStarted).reply = std::move(reply);
  }
  if (exec.reports) return true;
  if (exec.child.pidfd() >= 0) {
    const std::optional<int> status = exec.child.TryReap();
    if (!status) return true;
    Ending ending{.end = exec.timed_out ? "timeout" : "exited", .wall_sec = tripwires_.ElapsedSec() - exec.started};
    SetWaitStatus(*status, ending);
    // The kernel counts these only for the whole sandbox.
    if (ending.signal == SIGKILL && !exec.timed_out && cgroup_.OomKills() > exec.oom_kills) ending.end = "oom";
    ending.cpu_sec = exec.cgroup.CpuSeconds();
    notify(Notice::Type::kExited).ending = std::move(ending);
  }
  if (!exec.cgroup.IsEmpty()) return true;
  notify(Notice::Type::kGone);
  return false;
}

}  // namespace proctor::supervisor
