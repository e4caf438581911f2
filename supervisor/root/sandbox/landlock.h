#pragma once

#include "supervisor/root/sandbox/file_system.h"

namespace proctor::supervisor {

// 0 if the kernel has no Landlock that we can use.
int LandlockAbi();

// A second fence around the same paths as the mounts. Call it inside the new root. Returns 0 or an errno.
int EnforceLandlock(int abi, const Root& root) noexcept;

}  // namespace proctor::supervisor
