#pragma once

#include <string>
#include <vector>

#include "backends/proxmox/cluster.h"

namespace proctor {

struct CleanupRequest {
  bool dry_run = false;
  bool templates = false;
};

struct CleanupResult {
  std::string what;
  std::string outcome;  // "removed", "would remove", "gone", "not ours" or "failed".
  std::string error = {};
};

// Removes this cluster's recorded assets whose owners are dead. One that fails keeps its record.
std::vector<CleanupResult> CleanUp(Cluster& cluster, const CleanupRequest& request);

}  // namespace proctor
