#include "backends/proxmox/templates.h"

#include <fcntl.h>

#include "backends/proxmox/assets.h"
#include "backends/proxmox/hardware.h"
#include "common/base/error.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

bool HasSoundTemplate(Cluster& cluster, const std::string& node, const TemplatePin& pin) try {
  cluster.BeginStep("checking the template on " + node);
  return HashOfOptions(ReadVmConfiguration(cluster, node, pin.id)) == pin.config_sha256;
} catch (const ProxmoxRefusal&) {
  return false;
}

std::unique_ptr<OwnedAsset> MakeTemplate(Cluster& cluster, const std::string& node, const std::filesystem::path& disk,
                                         const std::string& sha256) {
  fmt::print(stderr, "proctor: uploading {} MB to {}\n", std::filesystem::file_size(disk) / 1'000'000, node);
  const std::unique_ptr<OwnedAsset> image = UploadVolume(cluster, node, "import", disk, sha256);
  auto vm = CreateVm(cluster, node, TemplateHardware(cluster.settings().storage, image->asset().Volume()));
  const int64_t id = vm->asset().id;
  cluster.BeginStep(fmt::format("making a template of {}", vm->asset().Describe()));
  cluster.Converge(
      {node, "", id}, [&] { return ProxmoxField(ReadVmConfiguration(cluster, node, id), "template") == "1"; },
      [&] { return cluster.api().Call("POST", vm->VmPath() + "/template"); });
  return vm;
}

}  // namespace

void RequireQcow2(const std::filesystem::path& disk) {
  const Fd file(::open(disk.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    Reject("{}: cannot read it: {}", disk.native(), cause);
  }
  if (!std::filesystem::is_regular_file(disk) || ReadUpTo(file.get(), 4) != "QFI\xfb") {
    Reject("{}: not a qcow2 disk; `proctor image build --out FILE` makes one", disk.native());
  }
}

TemplatePins UploadTemplates(Cluster& cluster, const std::filesystem::path& disk) {
  const ProxmoxSettings& settings = cluster.settings();
  TemplatePins pins = LoadPins(settings);
  const std::string sha256 = Sha256HexOfFile(Open(disk, O_RDONLY).get());
  cluster.BeginStep("listing the nodes");
  const std::set<std::string> online = cluster.OnlineNodes();
  for (const std::string& node : settings.nodes) {
    if (!online.contains(node)) Reject("{}: the node {} is down or unknown", settings.file.native(), node);
  }
  std::vector<std::unique_ptr<OwnedAsset>> made;
  for (const std::string& node : settings.nodes) {
    TemplatePin& pin = pins[node];
    if (pin.image_sha256 == sha256 && HasSoundTemplate(cluster, node, pin)) continue;
    const Asset& vm = made.emplace_back(MakeTemplate(cluster, node, disk, sha256))->asset();
    cluster.BeginStep("pinning the template on " + node);
    const Json configuration = ReadVmConfiguration(cluster, node, vm.id);
    RequireClosedHardware(configuration, "", vm.Describe());
    pin = {vm.id, HashOfOptions(configuration), sha256};
  }
  SavePins(settings, pins);
  for (const auto& vm : made) vm->KeepAsTemplate();
  return pins;
}

}  // namespace proctor
