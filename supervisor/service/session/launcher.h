#pragma once

#include "common/wire/scorer_control.h"
#include "supervisor/service/sandbox/standby.h"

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

// What a scorer asks for runners.
class RunnerSource {
 public:
  RunnerSource();
  virtual ~RunnerSource() = default;

  // For the scorer.
  Fd TakeSocket() { return std::move(theirs_); }
  // Until Close(), or until a runner is halted. It leaves no runner.
  virtual Job Serve() = 0;
  void Close() { closing_ = true; }

 protected:
  void Tell(const RunnerEvent& event, std::span<const int> fds = {});

  Fd control_;
  bool closing_ = false;

 private:
  Fd theirs_;
};

// Starts and stops runners for a scorer, one at a time. The scorer chooses only when, and which of the check's
// programs: what those run, and what they can see, was fixed by the controller.
class Launcher final : public RunnerSource {
 public:
  Launcher(Context& context, Runners& runners) : context_(context), runners_(runners) {}

  Job Serve() override;

 private:
  Job Start(const Program& program, Fd input);
  Job Launch(const Program& program, Fd input);
  Job MakeAhead(const Program& program);
  Job Stop();
  SandboxOptions Options(const Program& program) const;

  Context& context_;
  Runners& runners_;
  std::shared_ptr<Volume> built_;
  std::shared_ptr<Volume> copy_;
  Folder copy_size_;  // Of what went into it.
  std::shared_ptr<Sandbox> runner_;
  std::optional<Standby> next_;
  const Program* next_program_ = nullptr;
  size_t made_ahead_ = 0;
  bool building_ = false;
};

}  // namespace proctor::supervisor::service
