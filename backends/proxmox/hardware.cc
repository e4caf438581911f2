#include "backends/proxmox/hardware.h"

#include <set>

#include "backends/proxmox/reply.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// An allowlist, because Proxmox gains kinds of device from release to release.
bool IsClosedOption(const std::string& name, const std::string& value, const std::string& data_iso) {
  static const std::set<std::string> harmless = {
      "affinity", "agent",    "allow-ksm",   "balloon", "bios",     "boot",   "cores",  "cpu",
      "cpulimit", "cpuunits", "description", "digest",  "hotplug",  "kvm",    "lock",   "machine",
      "memory",   "meta",     "name",        "numa",    "onboot",   "ostype", "reboot", "scsihw",
      "smbios1",  "sockets",  "tablet",      "tags",    "template", "vga",    "vmgenid"};
  const std::string source = Split(value, ',')[0];
  if (name == "serial0") return value == "socket";
  if (name == "scsi0") return source.find(':') != std::string::npos && source.find("/dev/") == std::string::npos;
  if (name == "scsi1") return !data_iso.empty() && source == data_iso;
  if (name == "ide2") return source == "none";  // The empty drive that the web interface adds.
  return harmless.contains(name);
}

}  // namespace

Json TemplateHardware(const std::string& storage, const std::string& image) {
  return {{"description", "Made by proctor image upload. Trials refuse it once it is changed."},
          {"ostype", "l26"},
          {"cpu", kDefaultCpu},
          {"cores", 2},
          {"memory", 1024},
          {"balloon", 0},
          {"scsihw", "virtio-scsi-pci"},
          {"scsi0", fmt::format("{}:0,import-from={}", storage, image)},
          {"boot", "order=scsi0"},
          {"agent", "1"},
          {"serial0", "socket"},
          {"tablet", 0},
          {"hotplug", "0"},
          {"reboot", 0}};  // A guest that reboots has lost its trial, and stopping shows that at once.
}

// Templates from earlier releases have x86-64-v2-AES. Any other type was put there by hand.
std::string CpuOfClone(const Json& configuration, const std::string& chosen) {
  if (!chosen.empty()) return chosen;
  const std::string inherited = ProxmoxField(configuration, "cpu");
  return inherited.empty() || inherited == "x86-64-v2-AES" ? kDefaultCpu : inherited;
}

void RequireClosedHardware(const Json& configuration, const std::string& data_iso, const std::string& what) {
  std::vector<std::string> refused;
  for (const auto& item : configuration.items()) {
    if (!IsClosedOption(item.key(), ProxmoxField(configuration, item.key()), data_iso)) refused.push_back(item.key());
  }
  if (refused.empty()) return;
  Fail("{} must have no network card, host device or unknown option, but it has: {}", what,
       Printable(Join(refused, ", "), 200));
}

}  // namespace proctor
