#pragma once

#include <sys/types.h>

#include "common/base/fd.h"

namespace proctor {

// Two user and group ids that no other live sandbox on this kernel has: one for the workload, one for its pid 1.
// The lease is a lock, so it ends with the supervisor however that ends.
class UidLease {
 public:
  UidLease();

  uid_t uid() const { return uid_; }
  uid_t init_uid() const { return uid_ + 1; }

 private:
  Fd lock_;
  uid_t uid_ = 0;
};

}  // namespace proctor
