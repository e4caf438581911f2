#include "backends/proxmox/clone.h"

#include "backends/proxmox/hardware.h"
#include "backends/proxmox/machine.h"
#include "common/base/error.h"

namespace proctor {

TrialClone::TrialClone(const ProxmoxSettings& settings, const std::string& node, TemplatePin pin,
                       const MachineSpec& spec, std::shared_ptr<const OwnedAsset> data_iso)
    : cluster_(settings), pin_(std::move(pin)), data_iso_(std::move(data_iso)), vm_(CloneVm(cluster_, node, pin_.id)) {
  Configure(spec);
  const std::string cpu = ProxmoxField(Inspect(), "cpu");
  // Proxmox says no more than that QEMU exited, if the node's processor lacks a feature.
  cluster_.BeginStep(fmt::format("starting {} with cpu = \"{}\"", vm().Describe(), cpu));
  SetVmRunning(cluster_, vm(), true);
  machine_ = std::make_unique<ProxmoxMachine>(settings.endpoint, node, vm().id, settings.timeout_sec, spec.writable);
}

void TrialClone::Configure(const MachineSpec& spec) {
  cluster_.BeginStep("configuring " + vm().Describe());
  const Json inherited = ReadVmConfiguration(cluster_, vm().node, vm().id);
  const std::string cpu = CpuOfClone(inherited, cluster_.settings().cpu);
  Json options = {{"memory", spec.memory_mb}, {"cores", spec.cpus}};
  if (cpu != ProxmoxField(inherited, "cpu")) options["cpu"] = cpu;
  // On SCSI, because the guest's kernel has no driver for IDE or SATA.
  if (data_iso_) options["scsi1"] = DataIsoVolume() + ",media=cdrom";
  const auto is_set = [&] {
    const Json now = ReadVmConfiguration(cluster_, vm().node, vm().id);
    return ProxmoxField(now, "memory") == std::to_string(spec.memory_mb) &&
           ProxmoxField(now, "cores") == std::to_string(spec.cpus) && ProxmoxField(now, "cpu") == cpu &&
           ProxmoxField(now, "scsi1").starts_with(DataIsoVolume());
  };
  cluster_.Converge({vm().node, "", vm().id}, is_set,
                    [&] { return cluster_.api().Call("PUT", vm_->VmPath() + "/config", options); });
}

Json TrialClone::Inspect() {
  cluster_.BeginStep("inspecting " + vm().Describe());
  CheckPin(cluster_, vm().node, pin_);
  Json configuration = ReadVmConfiguration(cluster_, vm().node, vm().id);
  RequireClosedHardware(configuration, DataIsoVolume(), vm().Describe());
  return configuration;
}

}  // namespace proctor
