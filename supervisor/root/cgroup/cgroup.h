#pragma once

#include "supervisor/root/cgroup/layout.h"

namespace proctor::supervisor {

// The cgroup of one sandbox or exec. It is never reused, so its counters start at zero.
class Cgroup {
 public:
  // The caller holds the lease that `name` derives from, so a leftover is ours to remove.
  Cgroup(const CgroupDirs& parent, const std::string& name);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { Remove(); }

  void Create(const Limits& limits) const;
  // A folder for CLONE_INTO_CGROUP and then, on a hybrid host, each v1 cgroup's `tasks`.
  std::vector<Fd> WaysIn() const;
  // For a cgroup below this one, which shares its limits and can be killed alone.
  CgroupDirs AsParent() const { return {dirs_.v2, dirs_.v2, dirs_.v2, dirs_.v2}; }
  void CreateWithoutLimits() const;

  // Has the kernel kill every process at once when memory runs out. cgroup v1 cannot.
  void KillTogetherOnOom() const;

  // From here on, no process returns from the kernel to its own code. They can still be killed.
  void SetFrozen(bool frozen) const;
  bool IsFrozen() const;

  double CpuSeconds() const;
  // How long it had threads that could run, and none that did.
  double StalledSeconds() const;
  bool RanOutOfMemory() const;
  // For want of memory anywhere.
  int64_t OomKills() const;
  bool IsEmpty() const;

  void Kill() const { WriteControl(dirs_.v2 / "cgroup.kill", "1"); }
  // Returns only when the kernel says that no process is left.
  // `sign` is a descriptor that may become readable then, which saves waiting for the next look.
  void KillAndConfirmEmpty(int sign = -1) const;
  void Remove() const noexcept;

 private:
  std::vector<std::filesystem::path> DistinctDirs() const;
  void SetLimits(const Limits& limits) const;

  CgroupDirs dirs_;
};

}  // namespace proctor::supervisor
