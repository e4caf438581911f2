#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/fd.h"
#include "common/config/policy.h"

namespace proctor {

inline constexpr const char* kHostName = "sandbox";

struct Bind {
  std::string source;
  std::string path;
  bool writable = false;
};

struct Mount {
  std::string path;
  Fd tree;  // Detached, with its final flags.
  bool writable = false;
};

// A sandbox's whole file system, made ready outside it. The child only attaches the pieces.
struct Root {
  Fd tree;
  std::vector<Mount> mounts;  // In the order of attachment.
};

// A later bind may lie within an earlier one, on a file or folder that exists there.
Root BuildRoot(const Policy& policy, const std::vector<Bind>& binds, uid_t uid);

}  // namespace proctor
