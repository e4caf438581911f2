#include "supervisor/root/sandbox/landlock.h"

namespace proctor::supervisor {
namespace {

// Newer than some of the kernel headers that we build with.
constexpr uint64_t kTruncate = 1U << 14;         // ABI 3.
constexpr uint64_t kIoctlDev = 1U << 15;         // ABI 5.
constexpr uint64_t kScopeSocketsAndSignals = 3;  // ABI 6.
struct RulesetAttributes {
  uint64_t fs;
  uint64_t net;
  uint64_t scoped;
};

constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kFileRights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate | kIoctlDev;

int Grant(const Fd& ruleset, const char* path, uint64_t rights) noexcept {
  const Fd target(::open(path, O_PATH | O_CLOEXEC));
  struct stat info {};
  if (!target || ::fstat(target.get(), &info) != 0) return errno;
  const landlock_path_beneath_attr rule{S_ISDIR(info.st_mode) ? rights : rights & kFileRights, target.get()};
  return ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ? 0 : errno;
}

}  // namespace

int LandlockAbi() {
  const auto abi =
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
  return abi >= 2 ? abi : 0;  // ABI 1 forbids every rename between folders, which breaks honest programs.
}

int EnforceLandlock(int abi, const Root& root) noexcept {
  const uint64_t all = (kTruncate - 1) | (abi >= 3 ? kTruncate : 0) | (abi >= 5 ? kIoctlDev : 0);
  const RulesetAttributes attributes{all, 0, abi >= 6 ? kScopeSocketsAndSignals : 0};
  const Fd ruleset(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!ruleset) return errno;
  if (const int error = Grant(ruleset, "/", LANDLOCK_ACCESS_FS_READ_DIR)) return error;
  for (const std::string& provided : root.readable) {
    if (const int error = Grant(ruleset, provided.c_str(), kRead)) return error;
  }
  for (const Mount& mount : root.mounts) {
    if (const int error = Grant(ruleset, mount.path.c_str(), mount.writable ? all : kRead)) return error;
  }
  return ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0 ? 0 : errno;
}

}  // namespace proctor::supervisor
