#pragma once

namespace proctor {

// How long the trial has waited so far for a CPU that other work held.
double WaitedSec();

// From now on, limits also leave out the time that bytes spend on their way to a runner in another machine.
void UseTransitClock();

// A limit on the trial's own time, from now on.
class Deadline {
 public:
  explicit Deadline(double seconds);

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
};

}  // namespace proctor
