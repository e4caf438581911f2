#pragma once

#include "backends/backend.h"

namespace proctor {

// Fetches what the task pins, unless the cache has it, and tells the task where `backend`'s machines will have it. Call
// it before MachineSpecOf(). Throws an InputError that names the line of a pin that cannot be had.
void InstallLibraries(Task& task, const Backend& backend);

}  // namespace proctor
