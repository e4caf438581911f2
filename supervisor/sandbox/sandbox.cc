#include "supervisor/sandbox/sandbox.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/packet.h"
#include "supervisor/sandbox/syscalls.h"
#include "supervisor/tripwires/honeynet.h"
#include "supervisor/tripwires/recorded_calls.h"

namespace proctor {
namespace {

constexpr int kLaunchPatienceMs = 45'000;

Fd Spare(int fd) { return Fd(Check(::fcntl(fd, F_DUPFD_CLOEXEC, kFirstSpareFd), "duplicate a descriptor")); }
Fd Spare(Fd fd) { return Spare(fd.get()); }

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> Candidates(const std::string& program, const std::map<std::string, std::string>& environment) {
  if (program.find('/') != std::string::npos) return {program};
  std::vector<std::string> paths = Split(environment.contains("PATH") ? environment.at("PATH") : "/usr/bin", ':');
  for (std::string& path : paths) path += "/" + program;
  return paths;
}

int ChooseLandlock(const Kernel& kernel, const Policy& policy) {
  if (policy.landlock == LandlockUse::kRequired && kernel.landlock_abi() == 0) {
    Fail("the policy requires Landlock, and this kernel has none with ABI 2 or later");
  }
  return policy.landlock == LandlockUse::kOff ? 0 : kernel.landlock_abi();
}

}  // namespace

Sandbox::Sandbox(const Kernel& kernel, const Confinement& confinement, UidLease lease, Command command,
                 const Recipe& recipe)
    : lease_(std::move(lease)),
      cgroup_(kernel.cgroups(), lease_.CgroupName()),
      sentry_(confinement.policy.on_violation, cgroup_, command.shared_log != nullptr ? *command.shared_log : own_log_),
      limits_(confinement.policy.limits),
      end_on_oom_(command.end_on_oom),
      landlock_abi_(ChooseLandlock(kernel, confinement.policy)) {
  const Policy& policy = confinement.policy;
  DecoyFiles* decoys = policy.decoys.empty() ? nullptr : &sentry_.Add<DecoyFiles>();
  Honeynet* honeynet = policy.honeynet == HoneynetUse::kOff ? nullptr : &sentry_.Add<Honeynet>(kernel, policy.honeynet);
  if (honeynet != nullptr) honeynet->Equip(command);
  const Root root = BuildRoot(policy, {command.binds, command.files, command.landlock_canary, decoys}, lease_.uid());
  const Fd reports = Launch(kernel, confinement, command, recipe, root);
  SendCgroup(reports);
  std::vector<Fd> network = AwaitExec(reports, recipe, command.argv.at(0));
  if (honeynet != nullptr) honeynet->Listen(std::move(network));
  sentry_.StartClock();
  next_tick_ = Now() + kTickMs / 1000.0;
}

// The children's ends of every pipe close with this scope.
Fd Sandbox::Launch(const Kernel& kernel, const Confinement& confinement, Command& command, const Recipe& recipe,
                   const Root& root) {
  const Policy& policy = confinement.policy;
  command.environment.insert(policy.environment.begin(), policy.environment.end());
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment) variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<std::string> candidates = Candidates(command.argv.at(0), command.environment);
  const std::vector<char*> argv = Pointers(command.argv);
  const std::vector<char*> environment = Pointers(variables);

  const std::vector<Fd> fds = MakePipes(std::move(command.extra_fds));
  std::pair<Fd, Fd> reports = MakeSocketPair(SOCK_SEQPACKET);
  Pipe status = MakePipe();
  Pipe go = MakePipe();
  status_pipe_ = std::move(status.read);
  const Fd report = Spare(std::move(reports.second));
  const Fd status_write = Spare(std::move(status.write));
  const Fd go_write = Spare(std::move(go.write));
  const Fd init_program = Spare(kernel.init_program());
  const Plan plan{.recipe = recipe,
                  .policy = policy,
                  .root = root,
                  .filter = confinement.filter,
                  .uid = lease_.uid(),
                  .init_uid = lease_.init_uid(),
                  .landlock_abi = landlock_abi_,
                  .pipes_core_dumps = kernel.pipes_core_dumps(),
                  .endpoint = command.endpoint,
                  .directory = command.directory.c_str(),
                  .argv = argv,
                  .environment = environment,
                  .candidates = candidates,
                  .fds = fds,
                  .init_program = init_program.get(),
                  .report = report.get(),
                  .supervisor_end = reports.first.get(),
                  .status = status_write.get(),
                  .go_read = go.read.get(),
                  .go_write = go_write.get()};
  int pidfd = -1;
  clone_args args{};
  args.flags = (recipe.namespaces & ~uint64_t{CLONE_NEWNET}) | CLONE_PIDFD;
  args.pidfd = reinterpret_cast<uintptr_t>(&pidfd);
  args.exit_signal = SIGCHLD;
  if (Check(Clone3(args), "create the sandbox's namespaces") == 0) {
    RunSteps(plan, recipe.init, Report::Type::kInitFailed);
  }
  init_.pidfd = Fd(pidfd);
  return std::move(reports.first);
}

std::vector<Fd> Sandbox::MakePipes(std::vector<Fd> extra) {
  std::vector<Fd> theirs;
  for (Fd* ours : {&in, &out, &err}) {
    Pipe pipe = MakePipe();
    if (ours == &in) std::swap(pipe.read, pipe.write);
    // Opening /dev/stdout opens the pipe anew, which only its owner may do.
    Check(::fchown(pipe.write.get(), lease_.uid(), lease_.uid()), "hand a pipe to the sandbox");
    *ours = std::move(pipe.read);
    SetNonBlocking(*ours);
    theirs.push_back(Spare(std::move(pipe.write)));
  }
  for (Fd& fd : extra) theirs.push_back(Spare(std::move(fd)));
  if (theirs.size() >= kFirstSpareFd) Fail("too many descriptors for a sandbox");
  return theirs;
}

void Sandbox::SendCgroup(const Fd& reports) {
  const std::vector<Fd> ways_in = cgroup_.Create(limits_);
  if (end_on_oom_) cgroup_.KillTogetherOnOom();
  std::vector<int> numbers(ways_in.size());
  std::ranges::transform(ways_in, numbers.begin(), &Fd::get);
  // If pid 1 has failed already, its report says why.
  errno = SendPacket(reports.get(), "c", 1, numbers);
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "hand the cgroup to the sandbox");
}

std::vector<Fd> Sandbox::AwaitExec(const Fd& reports, const Recipe& recipe, const std::string& program) {
  std::vector<Fd> network;
  for (;;) {
    pollfd waiting{reports.get(), POLLIN, 0};
    if (Check(::poll(&waiting, 1, kLaunchPatienceMs), "wait for the sandbox") == 0) Fail("the sandbox did not start");
    Report report;
    Packet packet = ReceivePacket(reports.get(), &report, sizeof report);
    // A pid 1 that fails with the cgroup unread resets the socket, which shows once, ahead of its report.
    if (packet.size == 0) packet = ReceivePacket(reports.get(), &report, sizeof report);
    if (packet.size == 0) return network;
    if (report.type == Report::Type::kListener) sentry_.Add<RecordedCalls>(std::move(packet.fds.at(0)));
    if (report.type == Report::Type::kEndpoint) endpoint = std::move(packet.fds.at(0));
    if (report.type == Report::Type::kHoneynet) network = std::move(packet.fds);
    if (report.type != Report::Type::kInitFailed && report.type != Report::Type::kWorkloadFailed) continue;
    const std::vector<Step>& steps = report.type == Report::Type::kInitFailed ? recipe.init : recipe.workload;
    const std::error_code code(report.error, std::generic_category());
    if (&steps.at(report.step) == &recipe.workload.back()) throw ExecError(code, "cannot execute " + program);
    throw std::system_error(code, fmt::format("sandbox set-up: cannot {}", steps[report.step].name));
  }
}

void Sandbox::Watch(PollSet& fds) const {
  if (sentry_.held()) return;
  fds.insert(fds.end(), {{init_.pidfd.get(), POLLIN, 0}, {status_pipe_.get(), POLLIN, 0}});
  sentry_.Watch(fds);
}

// Pid 1 reports, and then takes a while to undo the namespaces. Only if it has others to kill need we wait for that.
bool Sandbox::HasExited() {
  std::array<pollfd, 2> init = {{{init_.pidfd.get(), POLLIN, 0}, {status_pipe_.get(), POLLIN, 0}}};
  Check(::poll(init.data(), init.size(), 0), "poll the sandbox");
  if (init[1].revents != 0) {
    if (int status = 0; ::read(status_pipe_.get(), &status, sizeof status) == sizeof status) status_ = status;
    status_pipe_.Close();
  }
  return init[0].revents != 0 || (status_ && cgroup_.IsEmpty());
}

bool Sandbox::Ended() {
  if (!end_.empty()) return true;
  const bool exited = HasExited();
  sentry_.Serve(exited);
  const double now = Now();
  if (sentry_.halted()) {
    end_ = "violation";
  } else if (sentry_.held()) {
    return false;  // Even if it has died meanwhile, as by a timer of its own: the question stays open.
  } else if (exited) {
    end_ = "exited";
  } else if (sentry_.ElapsedSec() >= limits_.wall_sec) {
    end_ = "timeout";
  } else if (now >= next_tick_) {
    next_tick_ = now + kTickMs / 1000.0;
    if (limits_.cpu_sec > 0 && cgroup_.CpuSeconds() >= limits_.cpu_sec) end_ = "cpu";
    if (end_on_oom_ && cgroup_.RanOutOfMemory()) end_ = "oom";
  }
  return !end_.empty();
}

Outcome Sandbox::Finish() {
  Outcome outcome;
  outcome.wall_sec = sentry_.ElapsedSec();
  cgroup_.KillAndConfirmEmpty(init_.pidfd.get());
  sentry_.Finish();

  outcome.end = end_.empty() ? "stopped" : end_;
  if (end_ == "exited") {
    if (!status_) Fail("the sandbox's init ended unexpectedly");
    const int status = *status_;
    if (WIFEXITED(status)) outcome.exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) outcome.signal = WTERMSIG(status);
  }
  if ((end_on_oom_ || outcome.signal == SIGKILL) && cgroup_.RanOutOfMemory()) outcome.end = "oom";
  if (sentry_.halted()) outcome.end = "violation";
  outcome.cpu_sec = cgroup_.CpuSeconds();
  outcome.uid = lease_.uid();
  outcome.landlock_abi = landlock_abi_;
  outcome.violations = own_log_.Violations();
  return outcome;
}

Sandbox::Init::~Init() {
  if (!pidfd) return;
  ::syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0);
  siginfo_t info{};
  while (::waitid(P_PIDFD, static_cast<id_t>(pidfd.get()), &info, WEXITED) != 0 && errno == EINTR) {
  }
}

}  // namespace proctor
