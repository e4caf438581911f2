#pragma once

#include "backends/backend.h"

namespace proctor {

// A warning for each place where the starting workspace gives away a hidden test or the solution, even with small
// changes. Git's history is unpacked in a sandbox.
std::vector<std::string> FindLeaks(const Task& task, Backend& backend, double time_scale);

}  // namespace proctor
