#pragma once

#include "backends/machine_pool.h"

namespace proctor {

// For a machine that is made ahead. An emulator translates the guest's code when it first runs, which is most of a
// short trial. So this starts our adapter in a runner's sandbox, and clears that away. With real CPUs it does nothing.
void WarmUp(ReadyMachine& machine, const std::atomic<bool>& wanted);

}  // namespace proctor
