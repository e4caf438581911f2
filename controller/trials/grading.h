#pragma once

#include "controller/trials/trial.h"

namespace proctor {

// The task's tests cannot be run even against its own solution.
class BrokenSuite : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws a BrokenSuite if an earlier trial found one.
void RefuseBrokenSuites(const Task& task);

// Runs the checks on the trial's submission. First it lists the cases of any pytest suite that has none yet, which
// takes the solution into the machine: so the agent must be gone. A halt ends the checks.
void Grade(Session& session, Watch& watch, Task& task, Trial& trial);

}  // namespace proctor
