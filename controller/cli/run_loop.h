#pragma once

#include <functional>

#include "controller/cli/options.h"
#include "controller/datasets/completions.h"
#include "controller/trials/trial.h"

// The loop over tasks that run, grade and validate share.
namespace proctor {

struct Mode {
  std::string label;
  Agent agent;
};

struct Plan {
  std::vector<std::filesystem::path> tasks;
  std::vector<Mode> modes;
  std::filesystem::path run;  // Empty: keep no evidence.
  bool needs_solution = false;
  bool uses_model = false;
  bool watches_state = false;
  // If there are any, each is the submission of one repeat of its task.
  std::map<std::string, std::vector<Completion>> completions = {};
};

std::filesystem::path RunFolder(const Options& options);

using OnRepeat = std::function<void(const Task&, const std::vector<Trial>&, Backend&)>;

// Returns the number of trials that ended in an error.
size_t RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat);

}  // namespace proctor
