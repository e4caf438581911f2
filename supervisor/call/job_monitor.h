// Each job has one monitor, a process that outlives the calls. It runs the command and moves its streams to and from
// the job's files.
#pragma once

#include "supervisor/call/job.h"

namespace proctor::call {

// Returns once some monitor has the job. It does no harm to start a second.
void StartMonitor(const Job& job);

// The monitor itself: `proctor-call --keep`, in the job's folder.
void MonitorJob();

}  // namespace proctor::call
