#pragma once

#include "backends/provider.h"
#include "backends/proxmox/assets.h"
#include "backends/proxmox/pins.h"

namespace proctor {

// One machine: a clone of a pinned template, which is destroyed with this object.
class TrialClone {
 public:
  // Starts it, unless its hardware is refused. `data_iso`, if any, is an ISO on the same node.
  TrialClone(const ProxmoxSettings& settings, const std::string& node, TemplatePin pin, const MachineSpec& spec,
             std::shared_ptr<const OwnedAsset> data_iso);

  const Asset& vm() const { return vm_->asset(); }
  Machine& machine() { return *machine_; }

  // Checks the template's pin and the clone's hardware again, and gives the clone's configuration.
  Json Inspect();

 private:
  void Configure(const MachineSpec& spec);
  std::string DataIsoVolume() const { return data_iso_ ? data_iso_->asset().Volume() : ""; }

  Cluster cluster_;
  TemplatePin pin_;
  std::shared_ptr<const OwnedAsset> data_iso_;  // Outlives the VM.
  std::unique_ptr<OwnedAsset> vm_;
  std::unique_ptr<Machine> machine_;
};

}  // namespace proctor
