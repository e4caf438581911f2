#pragma once

#include <cstdint>
#include <string>

namespace proctor {

// Makes a VM that was restored from saved state its own: sets the clock, reseeds the kernel's generator with the host's
// `seed`, and then draws a new machine id and boot id.
void RenewMachine(int64_t unix_ms, const std::string& seed);

}  // namespace proctor
