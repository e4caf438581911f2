#pragma once

#include "controller/report/stored.h"

namespace proctor {

// The trial's conversation in ATIF, Harbor's format for trajectories. Throws an InputError if it had none.
Json Trajectory(const StoredTrial& trial);

}  // namespace proctor
