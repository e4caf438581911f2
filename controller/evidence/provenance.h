#pragma once

#include "controller/trials/trial.h"

namespace proctor {

// What a trial was run with and under, for its manifest.
Json Provenance(const Task& task, const Trial& trial);

// By role: each policy's hash, and what the task made of its limits.
Json PolicyRecords(const Task& task);

}  // namespace proctor
