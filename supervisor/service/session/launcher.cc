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

SandboxOptions RunnerOptions(const Runners& runners, const Program& program) {
  SandboxOptions options(runners.policy);
  options.limits = runners.request.runner_limits;
  options.limits.wall_sec = runners.check.wall_sec;  // The scorer times each case.
  options.setup =
      AsRunner({.argv = program.argv, .directory = kWorkspaceDir, .environment = runners.request.runner_environment});
  for (const auto& [path, source] : runners.request.runner_binds) options.setup.binds.push_back(Bind(source, path));
  options.shared_log = runners.log;
  options.on_tripped = runners.on_tripped;
  return options;
}

Job CopyAll(Volume& from, const Folder& size, Volume& to) {
  Selection selection;
  selection.budget = {size.bytes, size.entries};
  co_await to.CopyFrom(from, selection);
}

}  // namespace

Launcher::Launcher(Context& context, Runners& runners) : context_(context), runners_(runners) {
  std::tie(control_, theirs_) = MakeSocketPair(SOCK_SEQPACKET);
}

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
  co_await Stop();
}

Job Launcher::Start(const Program& program, Fd input) {
  const auto runner = std::make_shared<Sandbox>(context_);
  if (runners_.summary.started++ == 0) runners_.summary.first_uid = runner->uid();
  SandboxOptions options = RunnerOptions(runners_, program);
  options.input = std::move(input);
  options.root = MakeRoot(context_, runners_.request.runner_image, options.limits);
  options.setup.user = runners_.request.runner_image.user;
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
  }
  options.volumes.push_back({copy_    ? copy_
                             : built_ ? built_
                                      : runners_.trees.at(0),
                             kWorkspaceDir, /*writable=*/copy_ != nullptr});
  try {
    co_await runner->Start(std::move(options));
  } catch (const RootError& error) {
    if (!error.bad_command || !ComesFromSubmission(program.argv[0], runners_.request.runner_environment)) throw;
    copy_.reset();
    co_return Tell({.exec_error = error.error});
  }
  runner_ = runner;
  building_ = program.builds;
  // Our copies close, so that the pipes join runner and scorer and nobody else.
  const std::array<Fd, 3> pipes = {std::move(runner->in), std::move(runner->out), std::move(runner->err)};
  Tell({.type = RunnerEvent::Type::kStarted}, std::array{pipes[0].get(), pipes[1].get(), pipes[2].get()});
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

void Launcher::Tell(const RunnerEvent& event, std::span<const int> fds) {
  // A scorer that has died is judged by its own outcome.
  errno = control_ ? SendPacket(control_.get(), &event, sizeof event, fds) : 0;
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "answer the scorer");
}

}  // namespace proctor::supervisor::service
