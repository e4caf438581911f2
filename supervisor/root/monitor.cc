// The table of what the service may ask for, and root's one loop. answers.cc has what each request does.
#include "supervisor/root/monitor.h"

#include "supervisor/root/cgroup/systemd.h"

namespace proctor::supervisor {

std::span<const Monitor::Rule> Monitor::Rules() {
  using enum Request;
  constexpr int kMakes = kPreflight | kServing | kLaunching;
  constexpr int kSupervises = kMakes | kRunning;
  static constexpr Rule kRules[] = {
      {kOpenFile, kStarting, &Monitor::OpenFile},
      {kStart, kStarting, &Monitor::Start},  // The command line decides which state follows.
      {kConfirmEmpty, kPreflight, &Monitor::ConfirmEmpty, kFresh},
      {kRenew, kFresh, &Monitor::Renew},
      {kUseIso, kFresh, &Monitor::UseIso},
      {kOpenPort, kFresh, &Monitor::OpenPort},
      {kCreateVolume, kFresh | kServing, &Monitor::CreateVolume, kServing},
      {kDestroyVolume, kServing, &Monitor::DestroyVolume},
      {kLease, kFresh, &Monitor::Lease, kServing},
      {kLease, kMakes, &Monitor::Lease},
      {kLaunch, kMakes, &Monitor::Launch},
      {kLaunchLast, kLaunching, &Monitor::Launch, kRunning},
      {kListen, kServing, &Monitor::Listen},
      {kConnect, kServing, &Monitor::Connect},
      {kJoin, kServing, &Monitor::Join},
      {kSignal, kServing, &Monitor::Signal},
      {kPause, kSupervises, &Monitor::Pause},
      {kRelease, kSupervises, &Monitor::Release},
      {kStop, kSupervises, &Monitor::Stop},
      {kDestroy, kSupervises, &Monitor::Destroy},
      {kConfirmEmpty, kFresh | kServing, &Monitor::ConfirmEmpty},
      {kCredit, kPreflight | kFresh | kServing, &Monitor::Credit},
      {kAlive, kSupervises | kFresh, &Monitor::Alive},
  };
  return kRules;
}

Fd WatchSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) sigaddset(&signals, signal);
  Check(::sigprocmask(SIG_SETMASK, &signals, nullptr), "block signals");
  return Fd(Check(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals"));
}

Monitor::Monitor(const Kernel& kernel, ServiceProcess& service, MonitorOptions options, int signals,
                 const Recipe& recipe)
    : kernel_(kernel), service_(service), options_(std::move(options)), signals_(signals), recipe_(recipe) {}

FlatRecord Monitor::Answer(FlatRecord request) {
  Call call{request.bytes, std::move(request.fds)};
  const auto type = TakeRecord<Request>(call.argument);
  const auto rule = std::ranges::find_if(
      Rules(), [&](const Rule& candidate) { return candidate.request == type && (candidate.states & state_) != 0; });
  if (rule == Rules().end()) Fail("the service's request {} is illegal in state {}", static_cast<int>(type), +state_);
  if (!call.fds.empty() && rule->answer != &Monitor::Launch) throw MalformedRecord();
  state_ = rule->next.value_or(state_);
  try {
    (this->*rule->answer)(call);
    return {EncodeRecord(Reply{.text = std::move(call.result.bytes)}), std::move(call.result.fds)};
  } catch (const MalformedRecord&) {
    throw;
  } catch (const std::runtime_error& error) {  // A logic_error, as for an id that does not exist, is fatal too.
    return {EncodeRecord(ReplyTo(error))};
  }
}

void Monitor::Supervise() {
  for (auto& [id, sandbox] : sandboxes_) {
    try {
      sandbox.Supervise();
    } catch (const std::runtime_error& error) {
      notices_.push_back({.type = Notice::Type::kFault, .sandbox = id, .reply = ReplyTo(error)});
      sandbox.Abandon();
    }
  }
  while (!notices_.empty() && SendRecord(service_.notices.get(), {EncodeRecord(notices_.front())}) == 0)
    notices_.pop_front();
}

int Monitor::Run() {
  for (;; Supervise()) {
    PollSet fds = {{signals_, POLLIN, 0},
                   {service_.requests.get(), POLLIN, 0},
                   {notices_.empty() ? -1 : service_.notices.get(), POLLOUT, 0}};
    for (const auto& item : sandboxes_) item.second.Watch(fds);
    if (::poll(fds.data(), fds.size(), sandboxes_.empty() ? -1 : Sandbox::kTickMs) < 0 && errno != EINTR)
      Check(-1, "wait for events");
    if (signalfd_siginfo info{}; fds[0].revents != 0 && ::read(signals_, &info, sizeof info) > 0) {
      if (info.ssi_signo != SIGUSR1) return options_.one_command ? 128 + static_cast<int>(info.ssi_signo) : 0;
      notices_.push_back({Notice::Type::kResumeSignal});
    }
    if (fds[1].revents == 0) continue;
    std::optional<FlatRecord> request = ReceiveRecord(service_.requests.get());
    if (!request) return service_.Wait();
    FeedWatchdog();  // Only here, so that a service that is stuck ends both halves.
    errno = SendRecord(service_.requests.get(), Answer(std::move(*request)));
    if (errno != 0 && errno != EPIPE) Check(-1, "answer the service");
  }
}

}  // namespace proctor::supervisor
