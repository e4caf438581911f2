#pragma once

#include <vector>

#include "controller/tasks/task.h"

namespace proctor {

// Undoes a submission's changes to the tests, and to whatever configures their runner or its interpreter, except where
// the solution changes the same file. Returns what it undid, with a folder standing for all within it. The check's
// cases must have been listed.
std::vector<Dropped> PutBack(const Task& task, const TaskCheck& check, Tree& submission);

}  // namespace proctor
