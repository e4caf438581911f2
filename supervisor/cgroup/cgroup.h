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
  Cgroup(const CgroupDirs& parent, const std::string& name);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { Remove(); }

  static void RemoveLeftover(const CgroupDirs& parent, const std::string& name) { const Cgroup removed(parent, name); }

  // Returns the ways in: a folder for CLONE_INTO_CGROUP and then, on a hybrid host, each v1 cgroup's `tasks`.
  std::vector<Fd> Create(const Limits& limits) const;

  // Has the kernel kill every process at once when memory runs out. cgroup v1 cannot.
  void KillTogetherOnOom() const;

  // From here on, no process returns from the kernel to its own code. They can still be killed.
  void SetFrozen(bool frozen) const;

  double CpuSeconds() const;
  bool RanOutOfMemory() const;
  bool IsEmpty() const;

  // Returns only when the kernel says that no process is left.
  // `sign` is a descriptor that may become readable then, which saves waiting for the next look.
  void KillAndConfirmEmpty(int sign = -1) const;
  void Remove() const noexcept;

 private:
  std::vector<std::filesystem::path> DistinctDirs() const;
  void SetLimits(const Limits& limits) const;

  CgroupDirs dirs_;
};

}  // namespace proctor
