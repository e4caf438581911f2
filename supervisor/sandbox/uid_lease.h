#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "common/base/fd.h"

namespace proctor {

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

}  // namespace proctor
