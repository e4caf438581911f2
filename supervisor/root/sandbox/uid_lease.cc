#include "supervisor/root/sandbox/uid_lease.h"

#include "supervisor/root/sandbox/child.h"
#include "supervisor/root/sandbox/kernel.h"

namespace proctor::supervisor {
namespace {

constexpr uid_t kSlots = kLeasedUids / 2;
constexpr std::string_view kCgroupPrefix = "proctor-";

Fd OpenLockFile() { return Open(std::filesystem::path(kStateDir) / "uids.lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600); }

bool LockByte(const Fd& file, uid_t offset) {
  const struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1, .l_pid = 0};
  if (::fcntl(file.get(), F_OFD_SETLK, &byte) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) Check(-1, "lease a user id");
  return false;
}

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
  if (!lease.TryLock((uid - kFirstLeasedUid) / 2 % kSlots) || lease.CgroupName() != cgroup_name) return std::nullopt;
  return lease;
}

std::string UidLease::CgroupName() const { return fmt::format("{}{}", kCgroupPrefix, uid_); }

bool UidLease::TryLock(uid_t slot) {
  uid_ = kFirstLeasedUid + 2 * slot;
  return LockByte(lock_, slot);
}

// A user namespace can be made only with a process in it. The descriptor then keeps it.
IdRange::IdRange() : lock(OpenLockFile()) {
  uid_t range = 0;
  while (!LockByte(lock, kSlots + range)) {
    if (++range == kIdRanges) Fail("all {} ranges of user ids are in use", kIdRanges);
  }
  first = kFirstLeasedUid + kLeasedUids + range * kIdsOfAnImage;
  Child member;
  if (member.Clone(CLONE_NEWUSER)) ::_exit(::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ? ::sleep(60) != 0 : 1);
  for (const char* map : {"uid_map", "gid_map"})
    WriteControl(fmt::format("/proc/{}/{}", member.pid(), map), fmt::format("0 {} {}", first, kIdsOfAnImage));
  user_namespace = Open(fmt::format("/proc/{}/ns/user", member.pid()), O_RDONLY);
}

}  // namespace proctor::supervisor
