#pragma once

#include "controller/backends/provider.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeProxmoxProvider(const BackendOptions& options);

}  // namespace proctor
