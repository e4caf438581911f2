#pragma once

#include "common/wire/protocol.h"
#include "supervisor/sandbox/kernel.h"
#include "supervisor/service/channel.h"

namespace proctor {

// Submission and hidden tests in, then a fresh scorer for each check. Only the scorer can see the tests, and only
// runners can see the submission.
void RunGrading(const Kernel& kernel, Channel& channel, const GradeRequest& request);

}  // namespace proctor
