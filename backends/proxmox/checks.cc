#include "backends/proxmox/checks.h"

#include <algorithm>

#include "backends/proxmox/hardware.h"
#include "backends/proxmox/pins.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kCheckSec = 10;

long MajorVersion(const std::string& version) { return std::strtol(version.c_str(), nullptr, 10); }

std::vector<std::pair<std::string, std::vector<std::string>>> NeededPrivileges(const ProxmoxSettings& settings,
                                                                               long major) {
  std::vector<std::string> on_pool = {"VM.Allocate",      "VM.Audit",         "VM.Clone",       "VM.PowerMgmt",
                                      "VM.Config.CDROM",  "VM.Config.CPU",    "VM.Config.Disk", "VM.Config.HWType",
                                      "VM.Config.Memory", "VM.Config.Options"};
  if (major >= 9) {
    on_pool.insert(on_pool.end(), {"VM.GuestAgent.FileRead", "VM.GuestAgent.FileWrite"});
  } else {
    on_pool.emplace_back("VM.Monitor");
  }
  return {
      {"/pool/" + settings.pool, on_pool},
      {"/storage/" + settings.storage, {"Datastore.AllocateSpace"}},
      {"/storage/" + settings.media_storage, {"Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit"}}};
}

void RequireOnline(Cluster& cluster, const std::string& node) {
  cluster.BeginStep("reaching " + node, kCheckSec);
  if (!cluster.OnlineNodes().contains(node)) Fail("the node is down or unknown");
}

void RequireContent(Cluster& cluster, const std::string& node, const std::string& storage, const char* content) {
  const Json status = cluster.Get(fmt::format("/nodes/{}/storage/{}/status", node, storage));
  if (ProxmoxField(status, "active") != "1") Fail("{} is not active", storage);
  if (std::ranges::count(Split(ProxmoxField(status, "content"), ','), content) == 0) {
    Fail("{} does not allow the content type '{}'", storage, content);
  }
}

}  // namespace

std::string CheckCertificate(Cluster& cluster) {
  cluster.BeginStep("reaching Proxmox", kCheckSec);
  try {
    cluster.Get("/version");
  } catch (const ProxmoxRefusal&) {
    // Only the pinned server gets as far as refusing.
  }
  return cluster.settings().endpoint.url + " has the pinned one";
}

std::string CheckToken(Cluster& cluster) {
  cluster.Greet();
  return "accepted";
}

std::string CheckProxmoxVersion(Cluster& cluster) {
  const std::string version = cluster.Greet();
  if (MajorVersion(version) < 8) Fail("Proxmox VE {} is older than 8", version);
  return "Proxmox VE " + version;
}

std::string CheckPrivileges(Cluster& cluster) {
  const long major = MajorVersion(cluster.Greet());
  std::vector<std::string> lacks;
  for (auto [path, needed] : NeededPrivileges(cluster.settings(), major)) {
    cluster.BeginStep("reading the token's privileges", kCheckSec);
    std::erase_if(needed, [&, &where = path](const std::string& one) { return cluster.MayDo(one, where); });
    if (!needed.empty()) lacks.push_back(fmt::format("{} on {}", Join(needed, ", "), path));
  }
  if (!lacks.empty()) Fail("the token lacks {}", Join(lacks, "; "));
  return "all that are needed";
}

std::string CheckStorages(Cluster& cluster, const std::string& node) {
  const ProxmoxSettings& settings = cluster.settings();
  RequireOnline(cluster, node);
  RequireContent(cluster, node, settings.storage, "images");
  RequireContent(cluster, node, settings.media_storage, "iso");
  return fmt::format("{} for disks, {} for media", settings.storage, settings.media_storage);
}

std::string CheckTemplate(Cluster& cluster, const std::string& node) {
  const TemplatePin pin = RequirePins(cluster.settings()).at(node);
  RequireOnline(cluster, node);
  RequireClosedHardware(CheckPin(cluster, node, pin), "", fmt::format("template {}", pin.id));
  return fmt::format("{} is as pinned, and has no network card", pin.id);
}

}  // namespace proctor
