#include "backends/backend.h"

#include <algorithm>

#include "backends/local/provider.h"
#include "backends/proxmox/provider.h"
#include "backends/qemu/provider.h"
#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr double kResetSec = 180;

// `description` is filled in before the session opens, so that it is known of a machine that then fails.
ReadyMachine OpenSession(StartedMachine started, Json& description) {
  if (started.description.is_object()) description.update(started.description);
  return {std::make_unique<Session>(std::move(started.machine), std::move(started.session_options)),
          std::move(started.fingerprint), description};
}

}  // namespace

std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options) {
  if (options.name == "local") return MakeLocalProvider(options);
  return options.name == "proxmox" ? MakeProxmoxProvider(options) : MakeQemuProvider(options);
}

void Backend::Split() {
  scorers_ = std::make_unique<Backend>(options_, provider_);
  scorers_->is_second_ = true;
}

void Backend::UsePool(WarmUpMachine warm_up) {
  pool_ = std::make_unique<MachinePool>(std::move(warm_up));
  if (scorers_) scorers_->UsePool(nullptr);
}

void Backend::Bring(const StagedFolders& folders) {
  largest_.folders = folders;
  if (scorers_) scorers_->Bring(folders);
}

void Backend::Prepare(const MachineSpec& spec) {
  largest_.memory_mb = std::max(largest_.memory_mb, spec.memory_mb);
  largest_.cpus = std::max(largest_.cpus, spec.cpus);
  provider_->Prepare(is_local() ? spec : Sized(spec));
}

MachineSpec Backend::Sized(const MachineSpec& spec) const {
  MachineSpec sized = spec;
  if (options_.reuse) {
    sized.memory_mb = largest_.memory_mb;
    sized.cpus = largest_.cpus;
  }
  // Each set of folders costs QEMU a disk and a saved state, while each folder costs every Proxmox guest a copy.
  if (options_.name == "qemu") sized.folders.insert(largest_.folders.begin(), largest_.folders.end());
  // All else is there anyway.
  if (is_local()) sized = {.writable = spec.writable, .images = spec.images};
  return sized;
}

void Backend::MakeAhead(const MachineSpec& spec) {
  if (!pool_) return;
  pool_->MakeAhead(Sized(spec), [provider = provider_, sized = Sized(spec)] {
    Json description = Json::object();
    return OpenSession(provider->Start(sized, {}), description);
  });
}

ReadyMachine Backend::Start(const MachineSpec& sized, const Tree& workspace) {
  std::optional<ReadyMachine> ready = pool_ ? pool_->Take(sized) : std::nullopt;
  description_["made_ahead"] = ready.has_value();
  if (!ready)
    return OpenSession(is_second_ ? provider_->StartSecond(sized) : provider_->Start(sized, workspace), description_);
  description_.update(ready->description);
  return std::move(*ready);
}

Session& Backend::Acquire(const MachineSpec& spec, const Tree& workspace) {
  const MachineSpec sized = Sized(spec);
  // What a machine may write is fixed when it starts, and no trial gets more than its own policies ask for.
  if (machine_.session && sized == current_) {
    machine_.session->BeginStage("clearing the last trial away", kResetSec);
    machine_.session->Call("reset");
    return *machine_.session;
  }
  Release(/*sound=*/false);
  const double began = Now();
  description_ = {{"source", "host"}, {"backend", options_.name}};
  machine_ = Start(sized, workspace);
  description_["waited_sec"] = Now() - began;
  current_ = sized;
  if (expected_) MakeAhead(*std::exchange(expected_, std::nullopt));
  return *machine_.session;
}

void Backend::Release(bool sound) {
  if (scorers_) scorers_->Release(/*sound=*/false);
  if ((sound && options_.reuse) || !machine_.session) return;
  if (pool_) pool_->Destroy(std::move(machine_));
  machine_ = {};
}

std::string Backend::Isolation() const {
  return is_local() ? "namespaces" : scorers_ ? "split-vm" : options_.reuse ? "shared-vm" : "vm";
}

}  // namespace proctor
