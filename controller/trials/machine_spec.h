#pragma once

#include "backends/provider.h"
#include "controller/tasks/task.h"

namespace proctor {

// The machine's paths that `policy` binds writable, for MachineSpec::writable.
std::set<std::string> WritableBinds(const Policy& policy);

MachineSpec MachineSpecOf(const Task& task);

}  // namespace proctor
