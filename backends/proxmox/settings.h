#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/proxmox/api.h"
#include "common/config/node.h"

namespace proctor {

inline constexpr int64_t kLowestVmId = 100;
inline constexpr int64_t kHighestVmId = 999'999'999;

struct ProxmoxSettings {
  std::filesystem::path file;
  std::filesystem::path token_file;
  ProxmoxEndpoint endpoint;
  std::vector<std::string> nodes;
  std::string pool;
  std::string storage;
  std::string media_storage;
  std::string cpu;  // Empty unless the user chose one.
  bool full_clones = false;
  int64_t first_id = 900'000;
  int64_t last_id = 999'999;
  double timeout_sec = 600;  // Of each step in a VM's life.
};

// From `file`, or if that is empty from the user's own. Never from the current folder, whose files may have come with
// somebody's tasks and could send the token anywhere.
ProxmoxSettings LoadProxmoxSettings(const std::filesystem::path& file);

// The name of a node or storage. It needs no escaping in a path or an option.
const std::string& ProxmoxName(const Node& value);

}  // namespace proctor
