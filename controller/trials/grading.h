#pragma once

#include "controller/trials/batch.h"

namespace proctor {

// Runs the task's checks on a submission, and adds one to `runs` for each. A halt ends them.
void Grade(const Grader& grader, const Tree& submission, std::vector<CheckRun>& runs);

// These two run one check each. `files` has the hidden tests in their place, and `collection` lists the cases.
CheckRun GradeCommand(const Grader& grader, const TaskCheck& check, const Tree& files, std::string collection);
CheckRun GradeMutants(const Grader& grader, const TaskCheck& check, const Tree& submission);

}  // namespace proctor
