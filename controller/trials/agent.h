#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/tasks/tree.h"

namespace proctor {

// Where a trial's submission comes from.
struct Agent {
  std::string name;                    // "oracle", "nop", "cmd:SHELL LINE" or "submission".
  std::vector<std::string> argv = {};  // Empty for "submission", which runs nothing.
  bool sees_solution = false;          // At kSolutionDir.
  Tree overlay = {};                   // For "submission".
  std::vector<Dropped> left_out = {};  // Special files in its folder.
};

inline constexpr const char* kSolutionDir = "/solution";

Agent NamedAgent(const std::string& name);
Agent SubmissionFolder(const std::filesystem::path& dir);

}  // namespace proctor
