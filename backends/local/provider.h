#pragma once

#include "backends/provider.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeLocalProvider(const BackendOptions& options);

}  // namespace proctor
