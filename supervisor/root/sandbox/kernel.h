#pragma once

#include "supervisor/root/cgroup/load_meter.h"
#include "supervisor/root/cgroup/subtree.h"

namespace proctor::supervisor {

inline constexpr const char* kStateDir = "/run/proctor";
inline constexpr const char* kEmptyDir = "/run/proctor/empty";

// Whether the kernel pipes core dumps to a program outside the sandbox, which a limit of 0 does not stop.
// Throws if they go to a socket, which no limit stops.
bool PipesCoreDumps(std::string_view core_pattern);

// What a process sets up once before it can start sandboxes: a cgroup subtree and, for Volumes, a private mount
// namespace, so that no mount is visible to others or outlives it. A sandbox's own mounts are never attached outside
// it.
class Kernel {
 public:
  enum class Use { kWithVolumes, kSandboxesOnly };

  explicit Kernel(Use use = Use::kWithVolumes);

  const CgroupDirs& cgroups() const { return subtree_->dirs(); }
  int landlock_abi() const { return landlock_abi_; }
  bool pipes_core_dumps() const { return pipes_core_dumps_; }
  int init_program() const { return init_program_.get(); }
  LoadMeter& load() const { return load_; }

  // The dearest namespace can be made while we would only wait. The next sandbox takes it, and no other.
  void MakeNetworkAhead() const;
  Fd TakeNetwork() const { return std::move(network_); }

 private:
  std::optional<CgroupSubtree> subtree_;
  int landlock_abi_ = 0;
  bool pipes_core_dumps_ = false;
  Fd init_program_;
  mutable LoadMeter load_;
  mutable Fd network_;
};

}  // namespace proctor::supervisor
