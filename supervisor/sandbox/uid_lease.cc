#include "supervisor/sandbox/uid_lease.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "supervisor/sandbox/kernel.h"

namespace proctor {
namespace {

// Above the ranges that Debian, subordinate ids and systemd's containers use, and below 2^31.
constexpr uid_t kFirstUid = 1'900'000'000;
constexpr uid_t kSlots = 32768;

}  // namespace

UidLease::UidLease()
    : lock_(Open(std::filesystem::path(kStateDir) / "uids.lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600)) {
  // Moving on each time keeps the agent, runners and scorer of one trial apart even though they run in turn.
  static auto next = static_cast<uid_t>(::getpid()) * 64;
  for (uid_t tries = 0; tries < kSlots; ++tries) {
    const uid_t slot = next++ % kSlots;
    struct flock byte {};
    byte.l_type = F_WRLCK;
    byte.l_start = slot;
    byte.l_len = 1;
    if (::fcntl(lock_.get(), F_OFD_SETLK, &byte) == 0) {
      uid_ = kFirstUid + 2 * slot;
      return;
    }
    if (errno != EAGAIN && errno != EACCES) Check(-1, "lease a user id");
  }
  Fail("all {} sandbox user ids are in use", kSlots);
}

}  // namespace proctor
