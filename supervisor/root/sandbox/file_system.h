#pragma once

#include "supervisor/root/tripwires/decoy_files.h"

namespace proctor::supervisor {

// The kernel's boot id cannot change, so in a restored VM this file covers it.
inline constexpr const char* kBootIdFile = "/run/proctor/boot-id";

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
  Fd devpts;                          // If the sandbox has terminals.
  std::unique_ptr<DecoyFiles> decoys;
};

// It creates files only in the file systems that it makes, and in binds that take decoys.
Root BuildRoot(const SandboxSpec& spec, uid_t uid);

}  // namespace proctor::supervisor
