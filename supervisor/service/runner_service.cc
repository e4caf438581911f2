#include "supervisor/service/runner_service.h"

#include <algorithm>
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

}  // namespace

RunnerService::RunnerService(const Kernel& kernel, const Confinement& confinement, const CheckRequest& check,
                             const Volume& submission, const Folder& submission_size, Fd control)
    : kernel_(kernel),
      confinement_(confinement),
      check_(check),
      submission_(submission),
      size_(submission_size),
      control_(std::move(control)) {
  SetNonBlocking(control_);
}

void RunnerService::Watch(PollSet& fds) const {
  fds.push_back({control_.get(), POLLIN, 0});
  if (runner_) runner_->Watch(fds);
}

void RunnerService::Serve() {
  if (runner_ && runner_->Ended()) Stop();
  std::array<char, 1> buffer{};
  const auto request = control_ ? ReadSome(control_.get(), buffer) : std::nullopt;
  if (!request) return;
  Stop();
  if (request->empty()) return control_.Close();
  switch (static_cast<RunnerRequest>(buffer[0])) {
    case RunnerRequest::kBuild:
      return Start(/*build=*/true);
    case RunnerRequest::kRun:
      return Start(/*build=*/false);
    case RunnerRequest::kStop:
      return;
  }
  Fail("the scorer sent an unknown request");
}

RunnerSummary RunnerService::Finish() {
  Stop();
  return summary_;
}

void RunnerService::Start(bool build) {
  const Limits& limits = confinement_.policy.limits;
  UidLease lease;
  if (summary_.started++ == 0) summary_.first_uid = lease.uid();
  if (build) CopyWorkspace(lease.uid(), limits.storage_mb << 20, limits.files);
  building_ = build;
  const std::vector<std::string>& argv = build ? check_.build : check_.run;
  Command command{.argv = argv,
                  .directory = kWorkspaceDir,
                  .binds = {{workspace().path(), kWorkspaceDir, build},
                            {HelpersDir() / "runner", kSandboxHelpersDir + std::string("/runner")}}};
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
  for (const Violation& violation : outcome.violations) {
    auto seen = std::ranges::find(summary_.violations, violation.syscall, &Violation::syscall);
    if (seen == summary_.violations.end()) seen = summary_.violations.insert(seen, {violation.syscall, 0});
    seen->count += violation.count;
  }
  if (std::exchange(building_, false)) {
    size_.bytes += kMaxAddedBytes;
    size_.entries += kMaxAddedEntries;
    CopyWorkspace(0, size_.entries * kPageBytes, 0);
  }
  Tell({.exit_code = outcome.exit_code, .signal = outcome.signal, .out_of_memory = outcome.end == "oom" ? 1 : 0});
}

void RunnerService::Tell(const RunnerEvent& event, std::span<const int> fds) {
  // A scorer that has died is judged by its own outcome.
  errno = control_ ? SendPacket(control_.get(), &event, sizeof event, fds) : 0;
  if (errno != 0 && errno != EPIPE && errno != ECONNRESET) Check(-1, "answer the scorer");
}

void RunnerService::CopyWorkspace(uid_t owner, int64_t spare_bytes, int64_t spare_files) {
  auto copy = std::make_unique<Volume>(RoomFor(size_, owner, spare_bytes, spare_files));
  TreeWriter writer(copy->fd(), owner);
  CopyOut(workspace().fd(), {size_.bytes, size_.entries}, nullptr, writer);
  copy_ = std::move(copy);
}

}  // namespace proctor
