// A sandbox's launch, its limits and its end. exec.cc has the commands that join it.
#include "supervisor/root/sandbox/sandbox.h"

#include "supervisor/root/cgroup/systemd.h"
#include "supervisor/root/tripwires/recorded_calls.h"
#include "supervisor/root/tripwires/redirect_network.h"

namespace proctor::supervisor {

constexpr int kLaunchTimeoutMs = 45'000;
constexpr double kMaxOvertimeSec = 120;  // Within the time that the controller adds to a sandbox's own.

Sandbox::Sandbox(const Kernel& kernel, SandboxSpec spec, UidLease lease, std::vector<Fd> fds, Notices& notices,
                 const Recipe& recipe, std::shared_ptr<const IdRange> ids, const Sandbox* peer)
    : lease_(std::move(lease)),
      ids_(std::move(ids)),
      spec_(std::move(spec)),
      recipe_(recipe),
      notices_(notices),
      rlimits_(PlanResourceLimits(spec_, kernel.pipes_core_dumps())),
      cgroup_(kernel.cgroups(), lease_.CgroupName()),
      meter_(kernel.load()),
      tripwires_(spec_, cgroup_, notices) {
  // Each command would get a Landlock domain of its own, and could neither see nor signal the others.
  if (spec_.landlock && (spec_.joinable() || kernel.landlock_abi() == 0)) Fail("this sandbox cannot have Landlock");
  Root root = BuildRoot(spec_, ids_ ? ids_->first : lease_.uid());
  devpts_ = std::move(root.devpts);
  if (root.decoys) tripwires_.Add(std::move(root.decoys));
  const Fd reports = Launch(kernel, root, std::move(fds), peer);
  SendCgroup(reports);
  do {
    if (!AwaitReadable(reports.get(), kLaunchTimeoutMs)) Fail("the sandbox did not start");
  } while (TakeReport(reports, spec_.joinable() ? "" : spec_.command.argv[0]));
  tripwires_.StartClock();
  load_.emplace(meter_, cgroup_, spec_.limits.cpus);
  next_tick_ = Now() + kTickMs / 1000.0;
}

Sandbox::~Sandbox() {
  Abandon();  // All at once: a command that another traces cannot be reaped while that one lives.
  execs_.clear();
  cgroup_.Remove();  // Now, while pid 1 is still undoing the namespaces.
}

std::vector<uid_t> Sandbox::IdsOf(const CommandSpec& command) const {
  if (!ids_) return {lease_.uid()};
  std::vector<uid_t> ids = command.ids;
  if (ids.size() < 2 || std::ranges::max(ids) >= kIdsOfAnImage) Fail("a command's ids must lie within its image's");
  for (uid_t& id : ids) id += ids_->first;
  return ids;
}

Plan Sandbox::MakePlan(const CommandSpec& command, std::vector<Fd> fds, Fd& reports) const {
  if (fds.size() >= kFirstSpareFd) Fail("too many descriptors for a sandbox");
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_SEQPACKET);
  reports = std::move(ends.first);
  if (ids_) fds.push_back(Spare(ids_->user_namespace));
  Plan plan{recipe_, spec_, command, rlimits_, lease_.uid(), lease_.init_uid(), std::move(fds), Spare(ends.second)};
  if (ids_) plan.ids = IdsOf(command);
  return plan;
}

// Returns the socket on which the children report. Their ends of every pipe close with this scope.
Fd Sandbox::Launch(const Kernel& kernel, const Root& root, std::vector<Fd> fds, const Sandbox* peer) {
  std::vector<Fd> theirs = MakeStandardPipes(IdsOf(spec_.command)[0], handles);
  for (const Fd& fd : fds) (spec_.has_input && &fd == fds.data() ? theirs[0] : theirs.emplace_back()) = Spare(fd);
  Fd reports;
  Plan plan = MakePlan(spec_.command, std::move(theirs), reports);
  Pipe status = MakePipe();
  const Pipe go = MakePipe();
  status_pipe_ = std::move(status.read);
  plan.root = &root;
  plan.landlock_abi = spec_.landlock ? kernel.landlock_abi() : 0;
  plan.supervisor_end = reports.get();
  plan.network = peer != nullptr ? Duplicate(peer->LiveInit().pidfd()) : kernel.TakeNetwork();
  plan.init_program = Duplicate(kernel.init_program(), kFirstSpareFd);
  plan.status = Spare(status.write);
  plan.go = {Spare(go.read), Spare(go.write)};
  if (!init_.Clone(recipe_.namespaces & ~uint64_t{CLONE_NEWNET})) return reports;
  RunSteps(plan, recipe_.init, Report::Type::kInitFailed);
  ::_exit(127);
}

void Sandbox::SendCgroup(const Fd& reports) {
  cgroup_.Create(spec_.limits);
  if (spec_.end_on_oom) cgroup_.KillTogetherOnOom();
  // If pid 1 has failed already, its report says why.
  errno = SendRecord(reports.get(), {"", cgroup_.WaysIn()});
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "hand the cgroup to the sandbox");
}

// False when there are no more.
bool Sandbox::TakeReport(const Fd& reports, const std::string& program) {
  auto report = ReceiveReport(reports, recipe_, program);
  if (!report) return false;
  for (Fd& fd : report->second) {
    if (report->first == Report::Type::kListener) {
      tripwires_.Add(std::make_unique<RecordedCalls>(std::move(fd), spec_.sysinfo_bytes));
    } else {
      (report->first == Report::Type::kHoneynet && !steering_ ? steering_ : handles.emplace_back()) = std::move(fd);
    }
  }
  return true;
}

void Sandbox::Watch(PollSet& fds) const {
  if (ended_ || tripwires_.frozen()) return;
  fds.insert(fds.end(), {{init_.pidfd(), POLLIN, 0}, {status_pipe_.get(), POLLIN, 0}});
  tripwires_.Watch(fds);
  for (const auto& [id, exec] : execs_)
    fds.push_back({exec.reports ? exec.reports.get() : exec.child.pidfd(), POLLIN, 0});
}

// Pid 1 reports, and then takes a while to undo the namespaces. Only if it has others to kill need we wait for that.
bool Sandbox::HasExited() {
  std::array<pollfd, 2> init = {{{init_.pidfd(), POLLIN, 0}, {status_pipe_.get(), POLLIN, 0}}};
  Check(::poll(init.data(), init.size(), 0), "poll the sandbox");
  if (init[1].revents != 0) {
    if (int status = 0; ::read(status_pipe_.get(), &status, sizeof status) == sizeof status) status_ = status;
    status_pipe_.Close();
  }
  return init[0].revents != 0 || (status_ && cgroup_.IsEmpty());
}

// Empty if it may go on.
std::string Sandbox::ReasonToEnd() {
  const Limits& limits = spec_.limits;
  tripwires_.Serve();
  meter_.Update();
  if (tripwires_.halted()) return "violation";
  if (tripwires_.frozen()) return "";  // Even if it has died meanwhile, as by a timer of its own: a hold stays open.
  if (HasExited()) return "exited";
  if (OwnSec() >= limits.wall_sec) return "timeout";
  if (tripwires_.ElapsedSec() - limits.wall_sec > std::min(kMaxOvertimeSec, MaxOvertimeSec(limits.wall_sec))) {
    Fail("the machine is too busy: in {:.0f} s, a sandbox did not get its {} s; use fewer jobs",
         tripwires_.ElapsedSec(), limits.wall_sec);
  }
  if (Now() < next_tick_) return "";
  next_tick_ = Now() + kTickMs / 1000.0;
  if (spec_.end_on_oom && cgroup_.RanOutOfMemory()) return "oom";
  return limits.cpu_sec > 0 && cgroup_.CpuSeconds() >= limits.cpu_sec ? "cpu" : "";
}

void Sandbox::Supervise() {
  if (ended_) return;
  if (const std::string end = ReasonToEnd(); !end.empty()) return Finish(end);
  for (auto item = execs_.begin(); item != execs_.end();)
    item = SuperviseExec(item->first, item->second) ? std::next(item) : execs_.erase(item);
}

void Sandbox::Stop() {
  if (!ended_) Finish("stopped");
}

void Sandbox::Abandon() {
  ended_ = true;
  init_.Signal(SIGKILL);
}

void Sandbox::Finish(const std::string& end) {
  Ending ending{.end = end, .wall_sec = tripwires_.ElapsedSec()};
  cgroup_.KillAndConfirmEmpty(init_.pidfd());
  execs_.clear();
  ending.trips = tripwires_.Finish();
  if (end == "exited" && !status_) Fail("the sandbox's init ended unexpectedly");
  if (end == "exited") SetWaitStatus(status_.value(), ending);
  if ((spec_.end_on_oom || ending.signal == SIGKILL) && cgroup_.RanOutOfMemory()) ending.end = "oom";
  if (tripwires_.halted()) ending.end = "violation";
  // A VM has the memory that its sandboxes may use, so there a shortage is their own doing.
  if (meter_.enabled() && !tripwires_.halted() && cgroup_.OomKills() > 0 && !cgroup_.RanOutOfMemory())
    Fail("the machine ran out of memory before a sandbox had the {} MiB that it may use", spec_.limits.memory_mb);
  ending.cpu_sec = cgroup_.CpuSeconds();
  ended_ = true;
  notices_.push_back({.type = Notice::Type::kEnded, .sandbox = spec_.id, .ending = std::move(ending)});
}

const Child& Sandbox::LiveInit() const {
  if (ended_) throw std::system_error(ESRCH, std::generic_category(), "the sandbox has ended");
  return init_;
}

Fd Sandbox::Listen(uint16_t port, bool steered) {
  const InNamespace network(LiveInit().pidfd(), CLONE_NEWNET, "net");
  Fd socket = ListenOnLoopback(port);
  Check(socket.get(), "listen on the port");
  if (steered) store_steering_ = SteerOneAddress(socket);
  return socket;
}

}  // namespace proctor::supervisor
