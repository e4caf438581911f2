#include "supervisor/guest/renew.h"

#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>

#include <ctime>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "supervisor/sandbox/root.h"

namespace proctor {

void RenewMachine(int64_t unix_ms, const std::string& seed) {
  const timespec now{unix_ms / 1000, unix_ms % 1000 * 1'000'000};
  Check(::clock_settime(CLOCK_REALTIME, &now), "set the clock");

  // A write reaches only the input pool. The generator would draw on that up to a minute later.
  const Fd random = Open("/dev/urandom", O_WRONLY);
  WriteAll(random.get(), seed, "the random pool");
  Check(::ioctl(random.get(), RNDRESEEDCRNG), "reseed the random generator");

  constexpr const char* kNewUuid = "/proc/sys/kernel/random/uuid";
  WriteAll(Open(kBootIdFile, O_WRONLY | O_CREAT | O_TRUNC, 0444).get(), ReadSmallFile(kNewUuid), kBootIdFile);
  std::string machine_id = ReadSmallFile(kNewUuid);
  std::erase(machine_id, '-');
  WriteAll(Open("/etc/machine-id", O_WRONLY).get(), machine_id, "/etc/machine-id");
}

}  // namespace proctor
