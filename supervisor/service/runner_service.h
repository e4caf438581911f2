#pragma once

#include <memory>
#include <optional>

#include "common/wire/protocol.h"
#include "common/wire/scorer_control.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/sandbox/volume.h"

namespace proctor {

// A folder that runners may see.
struct Source {
  std::unique_ptr<Volume> volume;
  Folder size;  // An upper bound.
};

// Starts and stops runners for one check's scorer, one at a time. The scorer chooses only when, and which of the
// check's programs: what those run, and what they can see, was fixed by the controller.
class RunnerService {
 public:
  RunnerService(const Kernel& kernel, const Confinement& confinement, const CheckRequest& check,
                const std::vector<Source>& trees, RunnerSummary& summary, EventLog& log, Fd control);

  void Watch(PollSet& fds) const;
  void Serve();
  void Stop();

 private:
  void Start(const Program& program);
  void Tell(const RunnerEvent& event, std::span<const int> fds = {});

  const Kernel& kernel_;
  const Confinement& confinement_;
  const CheckRequest& check_;
  const std::vector<Source>& trees_;
  RunnerSummary& summary_;
  EventLog& log_;
  Fd control_;
  Source built_;
  Source copy_;
  std::optional<Sandbox> runner_;
  bool building_ = false;
};

}  // namespace proctor
