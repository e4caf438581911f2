#pragma once

#include "controller/cli/plan.h"

namespace proctor {

// Of its host, for the largest task.
Needs NeedsOfAJob(const Options& options, const PlanSurvey& survey);

// How many repeats run at once.
size_t ChooseJobs(const Options& options, const Plan& plan, const PlanSurvey& survey);

}  // namespace proctor
