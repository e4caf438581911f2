#pragma once

#include "controller/trials/trial.h"

namespace proctor {

// A warning for each `stdio` check that a submission passes by exiting with status 0 before it has done anything.
// `idle` is the trial of the untouched workspace.
std::vector<std::string> FindEarlyExits(const Task& task, const Trial& idle, Backend& backend);

}  // namespace proctor
