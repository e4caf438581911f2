#pragma once

#include <vector>

#include "controller/tasks/task.h"

namespace proctor {

struct Submission {
  Tree files;
  std::vector<Dropped> dropped;
};

// The workspace with the solution, if there is one, laid over it.
Tree Reference(const Task& task);

// The task's workspace with those changes in `result` that `writable` permits. The others are listed as dropped. If
// `result` has only the writable paths, `hashes` is all that the agent left, with each file's hash as its contents.
Submission MakeSubmission(const Task& task, Tree result, std::vector<Dropped> dropped,
                          const TreeCollector* hashes = nullptr);

}  // namespace proctor
