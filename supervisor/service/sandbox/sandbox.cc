#include "supervisor/service/sandbox/sandbox.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "supervisor/service/files/image_users.h"
#include "supervisor/service/sandbox/honeynet.h"

namespace proctor::supervisor::service {
namespace {

constexpr double kDrainSec = 20;
constexpr double kComeToRestSec = 30;
constexpr double kAskRootAgainSec = 0.002;

}  // namespace

Sandbox::Sandbox(Context& context)
    : context_(context),
      id_(context.root.NewId()),
      uid_(DecodeRecord<uid_t>(context.root.Call(Request::kLease, id_).bytes)) {
  context.root.notices[id_];
}

Sandbox::~Sandbox() { Destroy(); }

void Sandbox::Destroy() {
  if (std::exchange(destroyed_, true)) return;
  stopping_ = true;
  context_.root.Release(Request::kDestroy, id_);
  context_.root.notices.erase(id_);
  honeynet_.reset();
  SetWriter(Volume::Writer::kNone);
  volumes_.clear();
  root_.reset();
  lender_.reset();
}

void Sandbox::SetWriter(Volume::Writer writer) {
  for (const VolumeMount& mount : volumes_) {
    if (mount.writable) mount.volume->writer = writer;
  }
}

Job Sandbox::Start(SandboxOptions options) {
  root_ = options.root;
  lender_ = options.lender;
  user_ = options.setup.user;
  if (root_) {
    uid_ = root_->image.value().first_id + FindImageUser(root_->image.value(), user_).ids[0];
    options.setup.root = root_->id();
    options.volumes.push_back({root_, "/", /*writable=*/true});
  }
  for (const VolumeMount& mount : options.volumes) {
    if (mount.writable && (mount.volume->writer != Volume::Writer::kNone || mount.volume->is_being_read()))
      throw RequestError(kWrongStateCode, "the volume for " + mount.path + " has another writer, or is being read");
  }
  volumes_ = std::move(options.volumes);
  SetWriter(Volume::Writer::kRunning);
  std::vector<MountSpec> binds;
  for (const VolumeMount& mount : volumes_) {
    if (mount.volume == root_) continue;
    if (mount.writable) co_await mount.volume->SetOwner(uid_);
    MountSpec& bind = binds.emplace_back(Bind(mount.volume->path(), mount.path));
    bind.writable = mount.writable;
    bind.takes_decoys = mount.takes_decoys;
  }
  options.setup.binds.insert(options.setup.binds.begin(), binds.begin(), binds.end());
  if (options.compiled->policy.honeynet != HoneynetUse::kOff) {
    honeynet_ = std::make_unique<Honeynet>(context_);
    co_await honeynet_->Start(options.setup);
  }
  if (root_) WriteImageFiles(options.setup);
  Launch(options);
  context_.loop.Start(Supervise(shared_from_this()));
}

// The image keeps trusting what it did, and gains our authorities.
void Sandbox::WriteImageFiles(SandboxSetup& setup) const {
  const ImageFiles& image = root_->image.value();
  setup.files.insert({{"/etc/hosts", fmt::format("127.0.0.1 localhost {}\n", kHostName)},
                      {"/etc/hostname", fmt::format("{}\n", kHostName)},
                      {kResolverFile, ""}});
  for (const auto& [path, text] : setup.files)
    image.Write(path, path == kAuthorityFile ? text + image.Read(path) : text);
}

void Sandbox::SetUser(const std::string& user, CommandSpec& command) const {
  ImageUser found = FindImageUser(root_->image.value(), user);
  command.ids = std::move(found.ids);
  if (std::ranges::none_of(command.environment, [](const std::string& line) { return line.starts_with("HOME="); }))
    command.environment.push_back("HOME=" + found.home.substr(0, kMaxPathBytes));
}

void Sandbox::Launch(SandboxOptions& options) {
  const Policy& policy = options.compiled->policy;
  SandboxSpec spec = DescribeSandbox(*options.compiled, options.limits, options.setup, context_.root.machine(), uid_);
  spec.id = id_;
  if (root_) SetUser(user_, spec.command);
  spec.has_input = static_cast<bool>(options.input);
  if (spec.has_input) options.fds.insert(options.fds.begin(), std::move(options.input));
  const Request request = options.is_last ? Request::kLaunchLast : Request::kLaunch;
  std::vector<Fd> fds = context_.root.Exchange({EncodeRecord(request, spec), std::move(options.fds)}).fds;
  size_t next = 0;
  for (Fd* pipe : {&in, &out, &err}) *pipe = std::move(fds.at(next++));
  if (spec.port != 0) listener = std::move(fds.at(next++));
  if (honeynet_) honeynet_->Listen(std::span(fds).subspan(next));

  launched_ = true;
  joinable_ = spec.joinable();
  landlock_abi_ = spec.landlock ? context_.root.machine().landlock_abi : 0;
  environment_ = std::move(options.setup.environment);
  environment_.insert(policy.environment.begin(), policy.environment.end());
  directory_ = options.setup.directory;
  shares_log_ = options.shared_log != nullptr;
  log_ = shares_log_ ? options.shared_log : std::make_shared<EventLog>();
  on_tripped_ = std::move(options.on_tripped);
  compiled_ = options.compiled;
}

// While it is held nothing else is heard, so there is one question at a time.
Job Sandbox::Supervise(std::shared_ptr<Sandbox> self) {
  Sandbox& sandbox = *self;
  while (!sandbox.ending_) {
    bool from_honeynet = false;
    co_await Until([&] {
      if (sandbox.destroyed_ || sandbox.hold_ != Hold::kNone) return sandbox.destroyed_;
      if (!sandbox.context_.root.notices.at(sandbox.id_).empty()) return true;
      return from_honeynet = sandbox.honeynet_ && !sandbox.stopping_ && sandbox.honeynet_->HasNews();
    });
    if (sandbox.destroyed_) co_return;
    if (from_honeynet) {
      sandbox.HearHoneynet();
      continue;
    }
    std::deque<Notice>& notices = sandbox.context_.root.notices.at(sandbox.id_);
    const Notice notice = std::move(notices.front());
    notices.pop_front();
    sandbox.Hear(notice);
  }
  if (sandbox.honeynet_) co_await sandbox.DrainHoneynet();
  if (!sandbox.destroyed_) sandbox.Finish();
}

// An agent that sends a packet and exits at once must not outrun the response.
Job Sandbox::DrainHoneynet() {
  stopping_ = stopping_ || ending_.value().end != "exited";
  honeynet_->Drain();
  for (double left_sec = kDrainSec; !honeynet_->ended();) {
    const double deadline = Now() + left_sec;
    co_await Until([&] { return destroyed_ || context_.loop.Passed(deadline) || honeynet_->HasNews(); });
    left_sec = deadline - Now();
    if (destroyed_ || left_sec <= 0) co_return;
    HearHoneynet();
    co_await Until([&] { return destroyed_ || hold_ == Hold::kNone; });
    if (destroyed_) co_return;
    honeynet_->Acknowledge();
  }
}

void Sandbox::Hear(const Notice& notice) {
  using enum Notice::Type;
  if (notice.type == kFault) Fail("{}", notice.reply.text);
  if (notice.type == kTripped) Announce(DescribeTrip(notice.trip), notice.trip.response, Hold::kByRoot);
  if (notice.type == kStarted) execs_.at(notice.exec)->started = notice.reply;
  if (notice.type == kExited) execs_.at(notice.exec)->ending = notice.ending;
  if (notice.type == kGone) execs_.extract(notice.exec).mapped()->gone = true;
  if (notice.type != kEnded) return;
  ending_ = notice.ending;
  halted_ = halted_ || notice.ending.end == "violation";
}

void Sandbox::HearHoneynet() {
  std::optional<Event> event = honeynet_->Take();
  if (!event) return;
  const Policy& policy = compiled_->policy;
  const Response response = halted_                                  ? Response::kRecord
                            : honeynet_->ended()                     ? Response::kHalt
                            : policy.honeynet == HoneynetUse::kWatch ? Response::kRecord
                                                                     : policy.on_violation;
  event->at_sec = TellRootToPause(paused_ || halted_ || response != Response::kRecord).elapsed_sec;
  log_->Count(event->kind, event->name, 1);
  Announce(std::move(*event), response, Hold::kByHoneynet);
  if (response == Response::kRecord) honeynet_->Acknowledge();
  if (halted_) Stop();
}

void Sandbox::Announce(Event event, Response response, Hold source) {
  if (response == Response::kHold && stopping_) response = Response::kHalt;  // It is too late to ask anyone.
  if (response == Response::kHold) hold_ = source;
  halted_ = halted_ || response == Response::kHalt;
  event.response = response == Response::kRecord ? "recorded" : response == Response::kHold ? "held" : "halted";
  if (log_->Admit(event) && on_tripped_) on_tripped_(std::move(event));
}

void Sandbox::Finish() {
  const Ending& ending = ending_.value();
  for (const Trip& trip : ending.trips) {
    const Event named = DescribeTrip(trip);
    log_->Count(named.kind, named.name, trip.count);
  }
  outcome_ = {.end = halted_ ? "violation" : ending.end,
              .exit_code = ending.exit_code,
              .signal = ending.signal,
              .wall_sec = ending.wall_sec,
              .cpu_sec = ending.cpu_sec,
              .uid = uid_,
              .landlock_abi = landlock_abi_,
              .violations = shares_log_ ? std::vector<Violation>() : log_->Violations()};
  for (const auto& [id, exec] : std::exchange(execs_, {})) {
    if (!exec->started) exec->started = Reply{.error = ESRCH, .text = "the sandbox has ended"};
    if (!exec->ending) exec->ending = Ending{.end = "stopped"};
    exec->gone = true;
  }
  honeynet_.reset();
  SetWriter(Volume::Writer::kNone);
  for (VolumeMount& mount : volumes_) mount.writable = false;  // Another may now take its place.
}

PauseResult Sandbox::TellRootToPause(bool paused) {
  return DecodeRecord<PauseResult>(context_.root.Call(Request::kPause, Order{id_, paused ? 1 : 0}).bytes);
}

// A process that root holds at a tripwire is within its system call, so the kernel never calls that sandbox frozen.
Job Sandbox::Pause() {
  TellRootToPause(paused_ = true);
  // Root answers no open of a decoy while the sandbox is frozen, and so not ours either. Its volumes stay closed,
  // unless its only one is an image's, whose layers have no marks.
  if (!compiled_->policy.decoys.empty() && !(root_ && volumes_.size() == 1)) co_return;
  for (const double deadline = Now() + kComeToRestSec; !TellRootToPause(true).at_rest && hold_ != Hold::kByRoot;) {
    if (Now() > deadline) throw RequestError(kLimitCode, "a process of the sandbox has not come out of a system call");
    const double again = Now() + kAskRootAgainSec;
    co_await Until([&] { return context_.loop.Passed(again); });
    if (!paused_ || !is_running()) throw RequestError(kWrongStateCode, "the sandbox was resumed or ended meanwhile");
  }
  SetWriter(Volume::Writer::kPaused);
}

void Sandbox::Resume() {
  if (stopping_ || outcome_) return;
  for (const VolumeMount& mount : volumes_) {
    if (mount.writable && mount.volume->is_being_read())
      throw RequestError(kWrongStateCode, "the volume at " + mount.path + " is being read");
  }
  SetWriter(Volume::Writer::kRunning);
  TellRootToPause(paused_ = false);
  const Hold hold = std::exchange(hold_, Hold::kNone);
  if (hold == Hold::kByRoot) context_.root.Call(Request::kRelease, id_);
  if (hold == Hold::kByHoneynet) honeynet_->Acknowledge();
  Job::progressed = true;
}

void Sandbox::Stop() {
  halted_ = std::exchange(hold_, Hold::kNone) != Hold::kNone || halted_;
  if (!std::exchange(stopping_, true) && !ending_) context_.root.Call(Request::kStop, id_);
  Job::progressed = true;
}

Fd Sandbox::Listen(uint16_t port, bool steered) {
  return std::move(context_.root.Call(Request::kListen, Order{id_, port, 0, steered}).fds.at(0));
}

void Sandbox::Connect(const Sandbox& hub, uint8_t number) {
  context_.root.Call(Request::kConnect, Connection{hub.id_, id_, number});
}

std::shared_ptr<Exec> Sandbox::Join(const std::vector<std::string>& argv, Variables environment,
                                    const std::optional<std::string>& directory, ExecSpec spec,
                                    const std::optional<std::string>& user) {
  environment.insert(environment_.begin(), environment_.end());
  spec.sandbox = id_;
  spec.id = context_.root.NewId();
  spec.command = DescribeCommand(argv, environment, directory.value_or(directory_));
  if (root_) SetUser(user.value_or(user_), spec.command);
  auto exec = std::make_shared<Exec>();
  exec->id = spec.id;
  exec->fds = context_.root.Call(Request::kJoin, spec).fds;
  return execs_[spec.id] = exec;
}

void Sandbox::Signal(const Exec& exec, int signal) {
  if (!exec.gone) context_.root.Call(Request::kSignal, Order{id_, signal, exec.id});
}

}  // namespace proctor::supervisor::service
