#pragma once

#include "controller/run/plan.h"

namespace proctor {

// Of its host, for the largest task.
MachineSpec MachineSpecOfAJob(const RunOptions& options, const PlanSummary& summary);

// How many repeats run at once.
size_t ChooseJobs(const RunOptions& options, const Plan& plan, const PlanSummary& summary);
// Whether each of them makes its next machine ahead, which needs memory to spare.
bool ChoosePools(const RunOptions& options, const PlanSummary& summary, size_t jobs);

}  // namespace proctor
