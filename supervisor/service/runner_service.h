#pragma once

#include <memory>
#include <optional>

#include "common/wire/protocol.h"
#include "common/wire/scorer_control.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/sandbox/volume.h"

namespace proctor {

// Starts and stops runners for one check's scorer, one at a time. The scorer chooses only when: what runs, and what
// it can see, was fixed by the controller.
class RunnerService {
 public:
  RunnerService(const Kernel& kernel, const Confinement& confinement, const CheckRequest& check,
                const Volume& submission, const Folder& submission_size, Fd control);

  void Watch(PollSet& fds) const;
  void Serve();
  RunnerSummary Finish();

 private:
  void Start(bool build);
  void Stop();
  void Tell(const RunnerEvent& event, std::span<const int> fds = {});
  // Through the same distrustful walk as a submission, which also strips the last owner's modes.
  void CopyWorkspace(uid_t owner, int64_t spare_bytes, int64_t spare_files);
  const Volume& workspace() const { return copy_ ? *copy_ : submission_; }

  const Kernel& kernel_;
  const Confinement& confinement_;
  const CheckRequest& check_;
  const Volume& submission_;
  Folder size_;  // An upper bound for workspace().
  Fd control_;
  std::unique_ptr<Volume> copy_;
  std::optional<Sandbox> runner_;
  bool building_ = false;
  RunnerSummary summary_;
};

}  // namespace proctor
