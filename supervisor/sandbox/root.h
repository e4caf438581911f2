#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/fd.h"
#include "common/policy/policy.h"
#include "supervisor/tripwires/decoy_files.h"

namespace proctor {

inline constexpr const char* kHostName = "sandbox";
// The kernel's boot id cannot change, so in a restored VM this file covers it.
inline constexpr const char* kBootIdFile = "/run/proctor/boot-id";

struct Bind {
  std::string source;
  std::string path;
  bool writable = false;
  bool takes_decoys = false;  // Otherwise it hides those that the policy puts below it.
};

struct Mount {
  std::string path;
  Fd tree;  // Detached, with its final flags.
  bool writable = false;
};

// A sandbox's whole file system, made ready outside it. The child only attaches the pieces.
struct Root {
  Fd tree;
  std::vector<Mount> mounts;          // In the order of attachment.
  std::vector<std::string> readable;  // What else the sandbox may read.
  Fd boot_id;                         // Detached, if there is a kBootIdFile.
};

// What one sandbox gets beyond its policy's mounts.
struct RootExtras {
  const std::vector<Bind>& binds;  // A later one may lie within an earlier one, on a file or folder that exists there.
  const std::map<std::string, std::string>& files;
  bool landlock_canary;
  DecoyFiles* decoys;  // If the policy has any.
};

Root BuildRoot(const Policy& policy, const RootExtras& extras, uid_t uid);

}  // namespace proctor
