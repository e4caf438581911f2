#pragma once

#include "controller/trials/trial.h"

// The cases of a pytest suite or a command are those that the solution has, so a run must list them first.
namespace proctor {

bool NeedsListing(const Task& task);

// The task with its cases. They are listed in a machine that has run nothing else, and that no agent gets afterwards
// unless machines are reused. A check that cannot be listed gets a `problem`. Throws if the fault is the machine's.
Task WithCases(Task task, Backend& backend, double time_scale, bool watches_state);

}  // namespace proctor
