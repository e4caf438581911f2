#include "controller/proxmox/provider.h"

#include "common/base/error.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeProxmoxProvider(const BackendOptions& /*options*/) { Fail("not built yet"); }

}  // namespace proctor
