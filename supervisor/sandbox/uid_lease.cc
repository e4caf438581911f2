#include "supervisor/sandbox/uid_lease.h"

#include <fcntl.h>

#include <charconv>

#include "common/base/error.h"
#include "supervisor/sandbox/kernel.h"

namespace proctor {
namespace {

// Above the ranges that Debian, subordinate ids and systemd's containers use, and below 2^31.
constexpr uid_t kFirstUid = 1'900'000'000;
constexpr uid_t kSlots = 32768;
constexpr std::string_view kCgroupPrefix = "proctor-";

Fd OpenLockFile() { return Open(std::filesystem::path(kStateDir) / "uids.lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600); }

}  // namespace

UidLease::UidLease() : lock_(OpenLockFile()) {
  // Moving on each time keeps the agent, runners and scorer of one trial apart even though they run in turn.
  static auto next = static_cast<uid_t>(::getpid()) * 64;
  for (uid_t tries = 0; tries < kSlots; ++tries) {
    if (TryLock(next++ % kSlots)) return;
  }
  Fail("all {} sandbox user ids are in use", kSlots);
}

std::optional<UidLease> UidLease::Abandoned(const std::string& cgroup_name) {
  if (!cgroup_name.starts_with(kCgroupPrefix)) return std::nullopt;
  uid_t uid = 0;
  std::from_chars(cgroup_name.data() + kCgroupPrefix.size(), cgroup_name.data() + cgroup_name.size(), uid);
  UidLease lease(OpenLockFile());
  if (!lease.TryLock((uid - kFirstUid) / 2 % kSlots) || lease.CgroupName() != cgroup_name) return std::nullopt;
  return lease;
}

std::string UidLease::CgroupName() const { return fmt::format("{}{}", kCgroupPrefix, uid_); }

bool UidLease::TryLock(uid_t slot) {
  struct flock byte {};
  byte.l_type = F_WRLCK;
  byte.l_start = slot;
  byte.l_len = 1;
  uid_ = kFirstUid + 2 * slot;
  if (::fcntl(lock_.get(), F_OFD_SETLK, &byte) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) Check(-1, "lease a user id");
  return false;
}

}  // namespace proctor
