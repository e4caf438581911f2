#include "controller/proxmox/clone.h"

#include "common/base/error.h"
#include "controller/proxmox/hardware.h"
#include "host-shim/proxmox/machine.h"

namespace proctor {

TrialClone::TrialClone(const ProxmoxSettings& settings, const std::string& node, TemplatePin pin, const Needs& needs,
                       std::shared_ptr<const OwnedAsset> medium)
    : cluster_(settings), pin_(std::move(pin)), medium_(std::move(medium)), vm_(CloneVm(cluster_, node, pin_.id)) {
  Configure(needs);
  Inspect();
  cluster_.BeginStep("starting " + vm().Describe());
  SetVmRunning(cluster_, vm(), true);
  machine_ = std::make_unique<ProxmoxMachine>(settings.endpoint, node, vm().id, settings.timeout_sec);
}

void TrialClone::Configure(const Needs& needs) {
  Json options = {{"memory", needs.memory_mb}, {"cores", needs.cpus}};
  // On SCSI, because the guest's kernel has no driver for IDE or SATA.
  if (medium_) options["scsi1"] = MediumVolume() + ",media=cdrom";
  const auto is_set = [&] {
    const Json now = ReadVmConfiguration(cluster_, vm().node, vm().id);
    return ProxmoxField(now, "memory") == std::to_string(needs.memory_mb) &&
           ProxmoxField(now, "cores") == std::to_string(needs.cpus) &&
           ProxmoxField(now, "scsi1").starts_with(MediumVolume());
  };
  cluster_.BeginStep("configuring " + vm().Describe());
  cluster_.Converge({vm().node, "", vm().id}, is_set,
                    [&] { return cluster_.api().Call("PUT", vm_->VmPath() + "/config", options); });
}

Json TrialClone::Inspect() {
  cluster_.BeginStep("inspecting " + vm().Describe());
  CheckPin(cluster_, vm().node, pin_);
  Json configuration = ReadVmConfiguration(cluster_, vm().node, vm().id);
  RequireClosedHardware(configuration, MediumVolume(), vm().Describe());
  return configuration;
}

}  // namespace proctor
