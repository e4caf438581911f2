#pragma once

#include "common/wire/scorer_control.h"
#include "supervisor/service/sandbox/sandbox.h"

namespace proctor::supervisor::service {

// What one check's runners are made from, and what is known of them so far.
struct Runners {
  const GradeRequest& request;
  const CheckRequest& check;
  const std::vector<std::shared_ptr<Volume>>& trees;
  std::shared_ptr<const CompiledPolicy> policy;
  std::function<void(Event)> on_tripped;
  std::shared_ptr<EventLog> log = std::make_shared<EventLog>();
  RunnerSummary summary = {};
};

// Starts and stops runners for a scorer, one at a time. The scorer chooses only when, and which of the check's
// programs: what those run, and what they can see, was fixed by the controller.
class Launcher {
 public:
  Launcher(Context& context, Runners& runners);

  // For the scorer.
  Fd TakeSocket() { return std::move(theirs_); }
  // Until Close(), or until a runner is halted. It leaves no runner.
  Job Serve();
  void Close() { closing_ = true; }

 private:
  Job Start(const Program& program, Fd input);
  Job Stop();
  void Tell(const RunnerEvent& event, std::span<const int> fds = {});

  Context& context_;
  Runners& runners_;
  Fd control_;
  Fd theirs_;
  std::shared_ptr<Volume> built_;
  std::shared_ptr<Volume> copy_;
  Folder copy_size_;  // Of what went into it.
  std::shared_ptr<Sandbox> runner_;
  bool building_ = false;
  bool closing_ = false;
};

}  // namespace proctor::supervisor::service
