#pragma once

#include <memory>

#include "backends/image/data_iso.h"
#include "backends/qemu/machine.h"

// A VM that has booted and installed its data ISO's packages, and has seen nothing else of any task.
namespace proctor {

// A state could not be saved or restored, and a VM may well boot.
class UnusableState : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// It could not be restored this time, and must not be replaced, because other VMs run from it.
class StateInUse : public UnusableState {
 public:
  using UnusableState::UnusableState;
};

// Boots and saves first, unless the cache has a whole state for these files, this QEMU and these settings. Fills in
// `config.state`. No process replaces that state while the VM lives.
std::shared_ptr<QemuMachine> RestoreVm(VmConfig& config, const DataIso& data_iso, const std::string& qemu_version);

Json StateHashes(const std::filesystem::path& state);

}  // namespace proctor
