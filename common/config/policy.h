#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/node.h"

// What a sandbox may see, call and consume. docs/policies.md describes the file.
namespace proctor {

struct Limits {
  int64_t memory_mb = 0;
  int64_t processes = 0;
  double cpus = 0;
  int64_t storage_mb = 0;  // Of each writable file system.
  int64_t files = 0;       // Likewise.
  int64_t file_size_mb = 0;
  int64_t open_files = 0;
  int64_t output_kb = 0;  // Of each stream.
  double wall_sec = 0;
  double cpu_sec = 0;  // 0: bounded only by cpus * wall_sec.
};

inline constexpr int64_t kMaxOutputKb = 4096;
inline constexpr double kMaxSeconds = 7 * 24 * 3600;

struct MountRule {
  enum class Type { kBind, kTmpfs, kSymlink };

  Type type = Type::kBind;
  std::string path;
  std::string source;  // A bind's path outside the sandbox, or a link's target.
  bool writable = false;
  bool optional = false;
  int64_t size_mb = 0;  // A tmpfs gets the smaller of this, if set, and storage_mb.
};

// The three sets are disjoint. A call in none of them gets ENOSYS.
struct SyscallRules {
  std::set<std::string> allow;
  std::set<std::string> deny;
  std::set<std::string> record;
  std::set<std::string> socket_families;

  bool operator==(const SyscallRules&) const = default;
};

enum class LandlockUse { kOff, kAuto, kRequired };

struct Policy {
  std::string text;               // As written: this is what travels to the guest and is hashed into evidence.
  std::vector<MountRule> mounts;  // None lies within another.
  std::set<std::string> devices;
  std::map<std::string, std::string> environment;
  bool loopback = false;
  SyscallRules syscalls;
  LandlockUse landlock = LandlockUse::kAuto;
  Limits limits;
};

// With a `ceiling`, any setting that grants more than the ceiling does is refused.
Policy ParsePolicy(std::string_view text, const std::string& file, const Policy* ceiling = nullptr);

const std::vector<std::string>& ShippedPolicyNames();
// A shipped name, or a path relative to `base`.
std::filesystem::path PolicyPath(const std::string& name_or_file, const std::filesystem::path& base = {});
Policy LoadPolicy(const std::filesystem::path& path, const Policy* ceiling = nullptr);

// Overwrites the limits that `table` names.
void ReadLimits(const Node& table, Limits& limits);

}  // namespace proctor
