#pragma once

#include <string>
#include <vector>

namespace proctor {

struct Ran {
  int status = 0;  // As a shell would give it.
  bool timed_out = false;
  std::string output;  // Both streams. Of a long one, the start and the end.
};

// From $PROCTOR_TIME_SCALE.
double TimeScale();

// Returns when the program exits, though it may leave others running. After `seconds` times TimeScale() it is killed,
// with all its descendants.
Ran RunProgram(const std::vector<std::string>& argv, const std::string& input, double seconds);

}  // namespace proctor
