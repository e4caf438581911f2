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
  std::vector<std::string> cases = {};  // Their names, fixed without the submission. A pytest suite's come later.
  std::vector<std::string> build = {};
  std::vector<std::string> command = {};

  std::string survey = {};   // Of a pytest suite, as JSON; or else
  std::string problem = {};  // why there is none.
  std::vector<std::string> survey_notes = {};

  std::string mutants_dir = {};  // In the task's tests.
  std::vector<Tree> mutants = {};
  std::vector<std::string> own_files = {};  // The agent's tests.
};

struct Task;

// Also reads the files that the check names. Mutants that lie beside tests/ are added to the task's tests.
TaskCheck ReadCheck(const Node& table, Task& task);

// A path in task.toml, without a leading "./" or a trailing slash.
std::string ReadRelativePath(const Node& node);

}  // namespace proctor
