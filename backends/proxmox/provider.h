#pragma once

#include "backends/provider.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeProxmoxProvider(const BackendOptions& options);

}  // namespace proctor
