#pragma once

#include <atomic>
#include <limits>

// Time limits count a trial's own time, which leaves out what it waited for a CPU that other work held. proctord
// measures that, and keeps the figure in a file that the scorer and runners may map and cannot write.
namespace proctor {

inline constexpr const char* kSandboxClockFile = "/opt/proctor/clock";

// The pytest plug-in reads it too. `waited_sec` is written first and read last.
struct SharedClock {
  std::atomic<double> waited_sec = 0;
  std::atomic<double> as_of = std::numeric_limits<double>::infinity();  // A Now(). Infinite if there is no other work.
};

// Waking up takes time on an idle machine too, and a program that does nothing else must gain nothing by that.
inline constexpr double kLeastStalledShare = 0.2;

// How far past a limit the waiting may carry. More is an error.
inline double MaxOvertimeSec(double limit_sec) { return 30 * limit_sec + 5; }

}  // namespace proctor
