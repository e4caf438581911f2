#pragma once

#include "controller/backends/provider.h"
#include "controller/image/image.h"
#include "host-shim/qemu/machine.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options);

VmConfig ConfigFor(const Image& image, const Needs& needs, bool kvm);

}  // namespace proctor
