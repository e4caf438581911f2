#include "backends/backend.h"

#include <algorithm>

#include "backends/local/provider.h"
#include "backends/proxmox/provider.h"
#include "backends/qemu/provider.h"

namespace proctor {
namespace {

constexpr double kResetSec = 180;

}  // namespace

std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options) {
  if (options.name == "local") return MakeLocalProvider(options);
  return options.name == "proxmox" ? MakeProxmoxProvider(options) : MakeQemuProvider(options);
}

void Backend::Prepare(const MachineSpec& spec) {
  largest_.memory_mb = std::max(largest_.memory_mb, spec.memory_mb);
  largest_.cpus = std::max(largest_.cpus, spec.cpus);
  provider_->Prepare(Sized(spec));
}

MachineSpec Backend::Sized(const MachineSpec& spec) const {
  MachineSpec sized = spec;
  if (options_.reuse) {
    sized.memory_mb = largest_.memory_mb;
    sized.cpus = largest_.cpus;
  }
  // Each set of folders costs QEMU a disk and a saved state, while each folder costs every Proxmox guest a copy.
  if (options_.name == "qemu") sized.folders.insert(largest_.folders.begin(), largest_.folders.end());
  return sized;
}

Session& Backend::Acquire(const MachineSpec& spec, const Tree& workspace) {
  const MachineSpec sized = Sized(spec);
  const bool has_the_files = is_local() || (sized.packages == current_.packages && sized.folders == current_.folders);
  // What a machine may write is fixed when it starts, and no trial gets more than its own policies ask for.
  if (session_ && has_the_files && sized.writable == current_.writable && sized.images == current_.images) {
    session_->BeginStage("clearing the last trial away", kResetSec);
    session_->Call("reset");
    return *session_;
  }
  Release(/*sound=*/false);
  description_ = {{"source", "host"}, {"backend", options_.name}};
  StartedMachine started = provider_->Start(sized, workspace);
  if (started.description.is_object()) description_.update(started.description);
  session_ = std::make_unique<Session>(std::move(started.machine), std::move(started.session_options));
  fingerprint_ = std::move(started.fingerprint);
  current_ = sized;
  return *session_;
}

void Backend::Release(bool sound) {
  if (sound && options_.reuse) return;
  fingerprint_ = nullptr;  // It may hold the machine too.
  session_.reset();
}

std::string Backend::Isolation() const { return is_local() ? "namespaces" : options_.reuse ? "shared-vm" : "vm"; }

}  // namespace proctor
