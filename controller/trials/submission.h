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

// The task's workspace with those changes in `result` that `writable` permits. The sandbox enforces the same rule, but
// the host does not take the guest's word for it.
Submission MakeSubmission(const Task& task, Tree result, std::vector<Dropped> dropped);

}  // namespace proctor
