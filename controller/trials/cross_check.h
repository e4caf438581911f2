#pragma once

#include "controller/trials/batch.h"

// Grading without Proctor's guards, as the field's own harness would, though still in a sandbox.
namespace proctor {

struct UnguardedRun {
  std::vector<bool> passed;              // For each of the check's cases.
  std::vector<std::string> others = {};  // The hidden tests that ran, although they are no cases.
};

// Runs a `suite` or `call` check in one process with the submission.
UnguardedRun RunInOneProcess(const Grader& grader, const TaskCheck& check, const Tree& submission);

// Grades a trial's submission again, wherever it lost a case to a check that has guards to lift. It sets nothing but
// the `unguarded` members.
void CrossCheck(const Grader& grader, Trial& trial);

}  // namespace proctor
