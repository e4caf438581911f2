#pragma once

#include "controller/audit/probe_runner.h"

// What /proc shows inside a sandbox.
namespace proctor {

struct SeenMount {
  std::string path;
  std::string root;  // Where in its file system it starts.
  bool writable = false;
  bool is_tmpfs = false;
  bool is_own = false;  // It was made for the sandbox's user.
};

// The sandbox's /proc/self/mountinfo, with "/" first.
std::vector<SeenMount> ReadMountTable(const ProbeRunner& run_probe);
// The value of one line of its /proc/self/status.
std::string ReadStatus(const ProbeRunner& run_probe, const std::string& name);

}  // namespace proctor
