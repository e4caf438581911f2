#pragma once

#include <memory>

#include "controller/image/medium.h"
#include "host-shim/qemu/machine.h"

// A VM that has booted and installed its medium's packages, and has seen nothing else of any task.
namespace proctor {

// The VM ran, and its state could not be saved or restored.
class UnusableState : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Boots and saves first, unless the cache has a whole state for these files, this QEMU and these settings. Fills in
// `config.state`.
std::shared_ptr<QemuMachine> RestoreVm(VmConfig& config, const Medium& medium, const std::string& qemu_version);

Json StateHashes(const std::filesystem::path& state);

}  // namespace proctor
