#include "supervisor/service/runner_service.h"

#include <array>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "common/wire/packet.h"
#include "supervisor/files/copy_out.h"
#include "supervisor/files/tree_writer.h"
#include "supervisor/service/channel.h"

namespace proctor {
namespace {

// If the submission should have supplied the program, failing to execute it is a score. Otherwise it is our fault.
bool ComesFromSubmission(const std::string& program) {
  return program.starts_with('/') ? IsWithin(program, kWorkspaceDir) : program.find('/') != std::string::npos;
}

// Through the same distrustful walk as a submission, which also strips the last owner's modes and all times.
Source Merge(const std::vector<const Source*>& sources, uid_t owner, int64_t spare_bytes, int64_t spare_files) {
  Source merged;
  for (const Source* source : sources) {
    merged.size.bytes += source->size.bytes;
    merged.size.entries += source->size.entries;
  }
  merged.volume = std::make_unique<Volume>(RoomFor(merged.size, owner, spare_bytes, spare_files));
  TreeWriter writer(merged.volume->fd(), owner);
  for (const Source* source : sources)
    CopyOut(source->volume->fd(), {source->size.bytes, source->size.entries}, nullptr, writer);
  return merged;
}

}  // namespace

RunnerService::RunnerService(const Kernel& kernel, const Confinement& confinement, const CheckRequest& check,
                             const std::vector<Source>& trees, RunnerSummary& summary, EventLog& log, Fd control)
    : kernel_(kernel),
      confinement_(confinement),
      check_(check),
      trees_(trees),
      summary_(summary),
      log_(log),
      control_(std::move(control)) {
  SetNonBlocking(control_);
}

void RunnerService::Watch(PollSet& fds) const {
  fds.push_back({control_.get(), POLLIN, 0});
  if (runner_) runner_->Watch(fds);
}

void RunnerService::Serve() {
  if (runner_ && runner_->Ended()) Stop();
  if (summary_.halted) return;
  std::array<char, 1> buffer{};
  const auto request = control_ ? ReadSome(control_.get(), buffer) : std::nullopt;
  if (!request) return;
  Stop();
  if (request->empty()) return control_.Close();
  if (const auto index = static_cast<uint8_t>(buffer[0]); index != kStopRunner) Start(check_.programs.at(index));
}

void RunnerService::Start(const Program& program) {
  const Limits& limits = confinement_.policy.limits;
  UidLease lease;
  if (summary_.started++ == 0) summary_.first_uid = lease.uid();
  std::vector<const Source*> sources;
  sources.reserve(program.trees.size());
  for (const size_t index : program.trees) sources.push_back(&trees_.at(index));
  if (!sources.empty()) copy_ = Merge(sources, lease.uid(), limits.storage_mb << 20, limits.files);
  const Source& workspace = !sources.empty() ? copy_ : built_.volume ? built_ : trees_.at(0);
  building_ = program.builds;
  const std::vector<std::string>& argv = program.argv;
  Command command{.argv = argv,
                  .directory = kWorkspaceDir,
                  .binds = {{workspace.volume->path(), kWorkspaceDir, /*writable=*/!sources.empty()},
                            {HelpersDir() / "runner", kSandboxHelpersDir + std::string("/runner")}},
                  .shared_log = &log_};
  try {
    runner_.emplace(kernel_, confinement_, std::move(lease), std::move(command));
  } catch (const ExecError& error) {
    if (!ComesFromSubmission(argv[0])) throw;
    return Tell({.exec_error = error.code().value()});
  }
  // Our copies close, so that the pipes join runner and scorer and nobody else.
  const std::array<Fd, 3> pipes = {std::move(runner_->in), std::move(runner_->out), std::move(runner_->err)};
  Tell({.type = RunnerEvent::Type::kStarted}, std::array{pipes[0].get(), pipes[1].get(), pipes[2].get()});
}

void RunnerService::Stop() {
  if (!runner_) return;
  const Outcome outcome = runner_->Finish();
  runner_.reset();
  summary_.landlock_abi = outcome.landlock_abi;
  summary_.halted = summary_.halted || outcome.end == "violation";
  if (std::exchange(building_, false)) {
    copy_.size.bytes += kMaxAddedBytes;
    copy_.size.entries += kMaxAddedEntries;
    built_ = Merge({&copy_}, 0, copy_.size.entries * kPageBytes, 0);
  }
  copy_ = {};
  Tell({.exit_code = outcome.exit_code, .signal = outcome.signal, .out_of_memory = outcome.end == "oom" ? 1 : 0});
}

void RunnerService::Tell(const RunnerEvent& event, std::span<const int> fds) {
  // A scorer that has died is judged by its own outcome.
  errno = control_ ? SendPacket(control_.get(), &event, sizeof event, fds) : 0;
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "answer the scorer");
}

}  // namespace proctor
