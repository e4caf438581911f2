// Each job has one keeper, a process that outlives the calls. It runs the command and moves its streams to and from
// the job's files.
#pragma once

#include "guest-command/job.h"

namespace proctor::call {

// Returns once some keeper has the job. It does no harm to start a second.
void StartKeeper(const Job& job);

// The keeper itself: `proctor-call --keep`, in the job's folder.
void Keep();

}  // namespace proctor::call
