#pragma once

#include <cstddef>

namespace proctor {

// How long the trial has waited so far for a CPU that other work held.
double WaitedSec();

// From now on, limits also leave out the time that bytes spend on their way to a runner in another machine.
void UseTransitClock();
bool UsesTransitClock();

// A limit on the trial's own time, from now on.
class Deadline {
 public:
  // `bulk_bytes` have to reach a runner or come back, and earn it more time on the way to another machine.
  explicit Deadline(double seconds, size_t bulk_bytes = 0);

  // Throws if the machine is too busy for the time to be made up.
  bool Passed() const;
  // A timeout for poll(). It may fall short, so callers loop.
  int Milliseconds() const;

  double ElapsedSec() const;
  // The part of that which is not, or not yet known to be, the trial's own.
  double ExcusedSec() const;

 private:
  double seconds_;
  double started_;
  double waited_before_;
  double transit_before_;
  double most_transit_sec_;
};

}  // namespace proctor
