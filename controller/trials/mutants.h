#pragma once

#include "controller/tasks/task.h"

namespace proctor {

// The workspaces and commands of a `mutants` check. Each run's workspace is a tree that all share, merged with a small
// one for the reference or for one mutant.
struct MutantStage {
  bool uses_submission = false;  // Then it is tree 0, and `trees` follow it.
  std::vector<Tree> trees;
  std::vector<Program> programs;
};

MutantStage StageMutants(const Task& task, const TaskCheck& check, const Tree& submission);

}  // namespace proctor
