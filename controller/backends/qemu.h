#pragma once

#include "controller/backends/provider.h"
#include "controller/image/image.h"
#include "host-shim/qemu.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options);

// Boots under KVM if a guest really runs there, and otherwise under emulation. `accel` may insist on either.
std::unique_ptr<QemuMachine> BootVm(const Image& image, const Needs& needs, const std::string& accel, bool& used_kvm);
// Makes the next boot try KVM again.
void ForgetKvmVerdict();

}  // namespace proctor
