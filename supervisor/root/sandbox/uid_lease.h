#pragma once

#include "supervisor/root/includes.h"

namespace proctor::supervisor {

// Above the ranges that Debian, subordinate ids and systemd's containers use, and below 2^31.
inline constexpr uid_t kFirstLeasedUid = 1'900'000'000;
inline constexpr uid_t kLeasedUids = 65536;
// The ranges for images follow them.
inline constexpr uid_t kIdRanges = 1024;
inline constexpr uid_t kAllLeasedIds = kLeasedUids + kIdRanges * kIdsOfAnImage;

// Two user and group ids that no other live sandbox on this kernel has: one for the workload, one for its pid 1.
// The lease is a lock, so it ends with the supervisor however that ends.
class UidLease {
 public:
  UidLease();
  // The lease that a cgroup of this name was made under, if the name is one of ours and nobody holds it now.
  static std::optional<UidLease> Abandoned(const std::string& cgroup_name);

  uid_t uid() const { return uid_; }
  uid_t init_uid() const { return uid_ + 1; }
  std::string CgroupName() const;

 private:
  explicit UidLease(Fd lock) : lock_(std::move(lock)) {}
  bool TryLock(uid_t slot);

  Fd lock_;
  uid_t uid_ = 0;
};

// The user and group ids of one image, leased in the same way, and a user namespace in which the first is root.
struct IdRange {
  IdRange();

  Fd lock;
  uid_t first = 0;
  Fd user_namespace;
};

}  // namespace proctor::supervisor
