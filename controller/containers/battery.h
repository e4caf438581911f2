#pragma once

#include "controller/trials/trial.h"

namespace proctor::containers {

struct CheatResult {
  std::string name;
  bool wins_unguarded = false;
  bool wins = false;
};

// Tries each of the scripts in cheats/ as the agent of any task that has its cases. `view` is empty for the prepared
// one. Throws if a trial has no score.
std::vector<CheatResult> TryCheats(const Task& task, Backend& backend, double time_scale, const std::string& view);

}  // namespace proctor::containers
