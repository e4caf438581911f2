#pragma once

#include <memory>

#include "backends/provider.h"

namespace proctor {

// proctord as a child on this kernel. It needs root.
std::unique_ptr<Machine> StartLocalMachine(const MachineSpec& spec);

}  // namespace proctor
