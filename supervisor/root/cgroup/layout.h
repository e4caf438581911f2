#pragma once

#include "supervisor/root/includes.h"

namespace proctor::supervisor {

// The folders of one cgroup. With cgroup v2 alone, all four are the same.
struct CgroupDirs {
  std::filesystem::path v2;  // Also on a hybrid host: it has cgroup.kill, cgroup.events and cpu.stat.
  std::filesystem::path memory;
  std::filesystem::path pids;
  std::filesystem::path cpu;

  bool unified() const { return v2 == memory; }
};

// Finds the cgroup that `membership`, the text of /proc/self/cgroup, describes under `mounts`. Throws, naming what
// is missing, unless the memory, pids and cpu controllers and a v2 tree are all there.
CgroupDirs LocateCgroup(const std::filesystem::path& mounts, std::string_view membership,
                        const std::function<bool(const std::filesystem::path&)>& is_cgroup2);

bool IsCgroup2(const std::filesystem::path& path);
CgroupDirs OwnCgroup();

// True if the space-separated list in `file` has `word`.
bool FileLists(const std::filesystem::path& file, std::string_view word);
void WriteControl(const std::filesystem::path& file, std::string_view value);

}  // namespace proctor::supervisor
