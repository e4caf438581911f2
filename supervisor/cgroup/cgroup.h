#pragma once

#include <string>
#include <vector>

#include "common/base/fd.h"
#include "common/policy/policy.h"
#include "supervisor/cgroup/layout.h"

namespace proctor {

// One sandbox's cgroup. It is never reused, so its counters start at zero.
class Cgroup {
 public:
  // Here and in RemoveLeftover, the caller holds the lease that `name` derives from, so a leftover is ours to remove.
  Cgroup(const CgroupDirs& parent, const std::string& name, const Limits& limits);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { Remove(); }

  static void RemoveLeftover(const CgroupDirs& parent, const std::string& name) { const Cgroup removed(parent, name); }

  // For CLONE_INTO_CGROUP.
  int dir_fd() const { return dir_.get(); }
  // On a hybrid host the workload joins the v1 cgroups by writing "0" to each of these.
  const std::vector<Fd>& v1_task_files() const { return v1_task_files_; }

  // Has the kernel kill every process at once when memory runs out. cgroup v1 cannot.
  void KillTogetherOnOom() const;

  // From here on, no process returns from the kernel to its own code. They can still be killed.
  void SetFrozen(bool frozen) const;

  double CpuSeconds() const;
  bool RanOutOfMemory() const;

  // Returns only when the kernel says that no process is left.
  void KillAndConfirmEmpty() const;

 private:
  Cgroup(const CgroupDirs& parent, const std::string& name);
  std::vector<std::filesystem::path> DistinctDirs() const;
  void SetLimits(const Limits& limits) const;
  void Remove() const noexcept;

  CgroupDirs dirs_;
  Fd dir_;
  std::vector<Fd> v1_task_files_;
};

}  // namespace proctor
