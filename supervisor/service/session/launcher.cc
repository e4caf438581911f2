#include "supervisor/service/session/launcher.h"

#include <sys/socket.h>

#include <array>

#include "common/base/error.h"
#include "common/base/strings.h"

namespace proctor::supervisor::service {
namespace {

// If the submission should have supplied the program, failing to execute it is a score. Otherwise it is our fault.
bool ComesFromSubmission(const std::string& program, const Variables& environment) {
  if (program.find('/') == std::string::npos)
    return environment.contains("PATH") && environment.at("PATH").find(kWorkspaceDir) != std::string::npos;
  return !program.starts_with('/') || IsWithin(program, kWorkspaceDir);
}

Job CopyAll(Volume& from, const Folder& size, Volume& to) {
  Selection selection;
  selection.budget = {size.bytes, size.entries};
  co_await to.CopyFrom(from, selection);
}

}  // namespace

RunnerSource::RunnerSource() { std::tie(control_, theirs_) = MakeSocketPair(SOCK_SEQPACKET); }

Job Launcher::Serve() {
  const auto is_over = [&] { return closing_ || runners_.summary.halted; };
  while (control_ && !is_over()) {
    co_await Until(
        [&] { return is_over() || (runner_ && runner_->outcome()) || context_.loop.Ready(control_.get(), POLLIN); });
    if (runner_ && runner_->outcome()) co_await Stop();
    if (is_over() || !IsReady(control_.get(), POLLIN)) continue;
    uint8_t index = 0;
    Packet request = ReceivePacket(control_.get(), &index, sizeof index);
    co_await Stop();
    if (request.size == 0) control_.Close();
    if (!control_ || index == kStopRunner || is_over()) continue;
    Fd input = request.fds.empty() ? Fd() : std::move(request.fds[0]);
    co_await Start(runners_.check.programs.at(index), std::move(input));
  }
  next_.reset();
  co_await Stop();
}

// Its workspace is the submission, as it was built.
SandboxOptions Launcher::Options(const Program& program) const {
  const GradeRequest& request = runners_.request;
  SandboxOptions options(runners_.policy);
  options.limits = request.runner_limits;
  options.limits.wall_sec = runners_.check.wall_sec;  // The scorer times each case.
  options.setup =
      AsRunner({.argv = program.argv, .directory = kWorkspaceDir, .environment = request.runner_environment});
  for (const auto& [path, source] : request.runner_binds) options.setup.binds.push_back(Bind(source, path));
  options.shared_log = runners_.log;
  options.on_tripped = runners_.on_tripped;
  options.root = MakeRoot(context_, request.runner_image, options.limits);
  options.setup.user = request.runner_image.user;
  options.volumes.push_back({built_ ? built_ : runners_.trees.at(0), kWorkspaceDir});
  return options;
}

Job Launcher::Start(const Program& program, Fd input) {
  if (next_ && next_program_ == &program && input) co_await next_->Release(input, runner_);
  next_.reset();
  if (!runner_) co_await Launch(program, std::move(input));
  ++runners_.summary.started;
  if (!runner_) co_return;
  building_ = program.builds;
  {
    // Our copies close, so that the pipes join runner and scorer and nobody else.
    const std::array<Fd, 3> pipes = {std::move(runner_->in), std::move(runner_->out), std::move(runner_->err)};
    Tell({.type = RunnerEvent::Type::kStarted}, std::array{pipes[0].get(), pipes[1].get(), pipes[2].get()});
  }
  // With one CPU, the case that is running would pay for it.
  if (made_ahead_ + 1 < program.pooled_runs && context_.root.machine().cpus > 1) co_await MakeAhead(program);
}

Job Launcher::MakeAhead(const Program& program) {
  ++made_ahead_;
  next_program_ = &program;
  try {
    co_await next_.emplace(context_).Start(Options(program));
  } catch (const RootError&) {
    // The next is launched when it is needed, and whatever is wrong then shows.
    next_.reset();
    made_ahead_ = program.pooled_runs;
  }
}

// Without a runner afterwards, the scorer has been told why.
Job Launcher::Launch(const Program& program, Fd input) {
  const auto runner = std::make_shared<Sandbox>(context_);
  if (runners_.summary.started == 0) runners_.summary.first_uid = runner->uid();
  SandboxOptions options = Options(program);
  options.input = std::move(input);
  if (!program.trees.empty()) {
    copy_size_ = Folder();
    for (const size_t index : program.trees) {
      const Folder& size = runners_.trees.at(index)->size;
      copy_size_ = RoomFor(copy_size_, size.bytes, size.entries);
    }
    copy_ =
        std::make_shared<Volume>(context_, RoomFor(copy_size_, options.limits.storage_mb << 20, options.limits.files));
    co_await copy_->SetOwner(runner->uid());
    for (const size_t index : program.trees)
      co_await CopyAll(*runners_.trees[index], runners_.trees[index]->size, *copy_);
    options.volumes.back() = {copy_, kWorkspaceDir, /*writable=*/true};
  }
  try {
    co_await runner->Start(std::move(options));
  } catch (const RootError& error) {
    if (!error.bad_command || !ComesFromSubmission(program.argv[0], runners_.request.runner_environment)) throw;
    copy_.reset();
    co_return Tell({.exec_error = error.error});
  }
  runner_ = runner;
}

Job Launcher::Stop() {
  if (!runner_) co_return;
  const std::shared_ptr<Sandbox> runner = std::exchange(runner_, nullptr);
  std::shared_ptr<Volume> workspace = std::exchange(copy_, nullptr);
  runner->Stop();
  co_await Until([&] { return runner->outcome().has_value(); });
  const Outcome& outcome = runner->outcome().value();
  runners_.summary.landlock_abi = outcome.landlock_abi;
  runners_.summary.halted = runners_.summary.halted || outcome.end == "violation";
  runner->Destroy();
  if (building_) {
    const Folder size = RoomFor(copy_size_, kMaxAddedBytes, kMaxAddedEntries);
    built_ = std::make_shared<Volume>(context_, RoomFor(size, size.entries * kPageBytes));
    co_await CopyAll(*workspace, size, *built_);
  }
  workspace.reset();
  Tell({.exit_code = outcome.exit_code, .signal = outcome.signal, .out_of_memory = outcome.end == "oom" ? 1 : 0});
}

void RunnerSource::Tell(const RunnerEvent& event, std::span<const int> fds) {
  // A scorer that has died is judged by its own outcome.
  errno = control_ ? SendPacket(control_.get(), &event, sizeof event, fds) : 0;
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "answer the scorer");
}

}  // namespace proctor::supervisor::service
