#pragma once

#include <chrono>
#include <cstdint>

namespace proctor {

inline int64_t UnixMilliseconds() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace proctor
