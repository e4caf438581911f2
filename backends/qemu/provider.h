#pragma once

#include "backends/image/image.h"
#include "backends/provider.h"
#include "backends/qemu/machine.h"

namespace proctor {

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options);

// In whole GiB: each size needs a state of its own, and memory that a guest does not touch costs nothing.
constexpr int64_t RestoredMemoryMb(int64_t needed_mb) { return (needed_mb + 1023) / 1024 * 1024; }

VmConfig ConfigFor(const Image& image, const MachineSpec& spec, bool kvm);

}  // namespace proctor
