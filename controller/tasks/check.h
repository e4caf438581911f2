#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/config/node.h"
#include "common/wire/scorer_plan.h"
#include "controller/tasks/tree.h"

namespace proctor {

// One [[check]] of a task.
struct TaskCheck {
  ScorerPlan plan;
  std::vector<std::string> build;
  std::vector<std::string> command;  // Empty if the runner is the Python adapter.
  std::vector<std::string> cases;    // Their names. The list is fixed here, without the submission.
};

// Also reads the check's case file, from `tests`, which was loaded from `dir`/tests.
TaskCheck ReadCheck(const Node& table, const Tree& tests, const std::filesystem::path& dir);

// A path in task.toml, without a leading "./" or a trailing slash.
std::string ReadRelativePath(const Node& node);

}  // namespace proctor
