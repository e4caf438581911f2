#include "scorer/deadline.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/shared_clock.h"
#include "common/wire/scorer_control.h"
#include "common/wire/scorer_plan.h"

namespace proctor {
namespace {

constexpr int kShortestWaitMs = 10;  // For proctord's next measurement.

const SharedClock* transit_clock = nullptr;

const SharedClock& MapClock(const Fd& file) {
  const void* const memory = ::mmap(nullptr, sizeof(SharedClock), PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) Check(-1, "map a clock");
  return *static_cast<const SharedClock*>(memory);
}

const SharedClock& TrialClock() {
  static const SharedClock& clock = MapClock(Open(kSandboxClockFile, O_RDONLY));
  return clock;
}

// With the time of which that is not yet known.
double WaitedAtMostSec(const SharedClock& clock) {
  const double as_of = clock.as_of;
  return std::max(Now() - as_of, 0.0) + clock.waited_sec;
}

}  // namespace

double WaitedSec() { return TrialClock().waited_sec; }

void UseTransitClock() { transit_clock = &MapClock(Fd(kTransitClockFd)); }

bool UsesTransitClock() { return transit_clock != nullptr; }

Deadline::Deadline(double seconds, size_t bulk_bytes)
    : seconds_(seconds),
      started_(Now()),
      waited_before_(WaitedSec()),
      transit_before_(transit_clock != nullptr ? WaitedAtMostSec(*transit_clock) : 0),
      most_transit_sec_(
          UsesTransitClock() ? MaxTransitSec(seconds) + kTransitSecPerByte * static_cast<double>(bulk_bytes) : 0) {}

double Deadline::ElapsedSec() const { return Now() - started_; }

double Deadline::ExcusedSec() const {
  const double transit = transit_clock != nullptr ? WaitedAtMostSec(*transit_clock) - transit_before_ : 0;
  return WaitedAtMostSec(TrialClock()) - waited_before_ + std::clamp(transit, 0.0, most_transit_sec_);
}

bool Deadline::Passed() const {
  const double elapsed = ElapsedSec();
  if (elapsed - ExcusedSec() >= seconds_) return true;
  if (elapsed > seconds_ + MaxOvertimeSec(seconds_) + most_transit_sec_) {
    Fail("the machine is too busy: in {:.0f} s, a case did not get its {} s; use fewer jobs", elapsed, seconds_);
  }
  return false;
}

int Deadline::Milliseconds() const {
  const double end =
      started_ + std::min(seconds_ + ExcusedSec(), seconds_ + MaxOvertimeSec(seconds_) + most_transit_sec_);
  return std::max(MillisecondsUntil(end), kShortestWaitMs);
}

}  // namespace proctor
