#pragma once

#include <memory>

#include "host-shim/machine.h"

namespace proctor {

// proctord as a child on this kernel. It needs root.
std::unique_ptr<Machine> StartLocalMachine();

}  // namespace proctor
