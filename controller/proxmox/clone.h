#pragma once

#include "controller/backends/provider.h"
#include "controller/proxmox/assets.h"
#include "controller/proxmox/pins.h"

namespace proctor {

// One machine: a clone of a pinned template, which is destroyed with this object.
class TrialClone {
 public:
  // Starts it, unless its hardware is refused. `medium`, if any, is an ISO on the same node.
  TrialClone(const ProxmoxSettings& settings, const std::string& node, TemplatePin pin, const Needs& needs,
             std::shared_ptr<const OwnedAsset> medium);

  const Asset& vm() const { return vm_->asset(); }
  Machine& machine() { return *machine_; }

  // Checks the template's pin and the clone's hardware again, and gives the clone's configuration.
  Json Inspect();

 private:
  void Configure(const Needs& needs);
  std::string MediumVolume() const { return medium_ ? medium_->asset().Volume() : ""; }

  Cluster cluster_;
  TemplatePin pin_;
  std::shared_ptr<const OwnedAsset> medium_;  // Outlives the VM.
  std::unique_ptr<OwnedAsset> vm_;
  std::unique_ptr<Machine> machine_;
};

}  // namespace proctor
