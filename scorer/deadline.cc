#include "scorer/deadline.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/shared_clock.h"

namespace proctor {
namespace {

constexpr int kShortestWaitMs = 10;  // For proctord's next measurement.

const SharedClock& TrialClock() {
  static const void* const memory =
      ::mmap(nullptr, sizeof(SharedClock), PROT_READ, MAP_SHARED, Open(kSandboxClockFile, O_RDONLY).get(), 0);
  if (memory == MAP_FAILED) Check(-1, "map", kSandboxClockFile);
  return *static_cast<const SharedClock*>(memory);
}

}  // namespace

double WaitedSec() { return TrialClock().waited_sec; }

Deadline::Deadline(double seconds) : seconds_(seconds), started_(Now()), waited_before_(WaitedSec()) {}

double Deadline::ElapsedSec() const { return Now() - started_; }

double Deadline::ExcusedSec() const {
  const double as_of = TrialClock().as_of;
  return std::max(Now() - as_of, 0.0) + WaitedSec() - waited_before_;
}

bool Deadline::Passed() const {
  const double elapsed = ElapsedSec();
  if (elapsed - ExcusedSec() >= seconds_) return true;
  if (elapsed > seconds_ + MaxOvertimeSec(seconds_)) {
    Fail("the machine is too busy: in {:.0f} s, a case did not get its {} s; use fewer jobs", elapsed, seconds_);
  }
  return false;
}

int Deadline::Milliseconds() const {
  const double end = started_ + std::min(seconds_ + ExcusedSec(), seconds_ + MaxOvertimeSec(seconds_));
  return std::max(MillisecondsUntil(end), kShortestWaitMs);
}

}  // namespace proctor
