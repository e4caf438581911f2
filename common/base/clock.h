#pragma once

#include <algorithm>
#include <chrono>

namespace proctor {

// Monotonic seconds. A double keeps sums of limits simple and has microseconds to spare.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A timeout for poll(). It may fall short of a distant deadline, so callers loop.
inline int MillisecondsUntil(double deadline) {
  return static_cast<int>(std::clamp((deadline - Now()) * 1000 + 1, 0.0, 60'000.0));
}

}  // namespace proctor
