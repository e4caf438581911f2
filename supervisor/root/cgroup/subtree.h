#pragma once

#include "supervisor/root/cgroup/layout.h"

namespace proctor::supervisor {

// Makes this process the one writer below its own cgroup, with the controllers enabled for children.
class CgroupSubtree {
 public:
  CgroupSubtree();
  CgroupSubtree(const CgroupSubtree&) = delete;
  CgroupSubtree& operator=(const CgroupSubtree&) = delete;
  ~CgroupSubtree();

  const CgroupDirs& dirs() const { return dirs_; }

 private:
  void LeaveLeaf() noexcept;

  CgroupDirs dirs_;
  std::filesystem::path leaf_;  // Where we moved ourselves, if we had to.
};

}  // namespace proctor::supervisor
