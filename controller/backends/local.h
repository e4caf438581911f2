#pragma once

#include "controller/backends/provider.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeLocalProvider(const BackendOptions& options);

}  // namespace proctor
