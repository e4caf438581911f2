#pragma once

#include "controller/trials/trial.h"

namespace proctor {

// How the verdicts on a task's solution compare with those that its suites give in one process.
struct Agreement {
  size_t tests = 0;
  std::vector<std::string> lost = {};    // They pass only in one process, or are no cases although they run there.
  std::vector<std::string> gained = {};  // They fail in one process, and pass here.

  size_t Agreeing() const { return tests - lost.size() - gained.size(); }
};

// Over the suites of one framework. `oracle` is the solution's trial, which has no verdicts if a suite is broken.
Agreement CompareWithOneProcess(const Task& task, const std::string& framework, const Trial& oracle, Backend& backend);

}  // namespace proctor
