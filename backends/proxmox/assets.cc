#include "backends/proxmox/assets.h"

#include <algorithm>
#include <random>

#include "backends/proxmox/leaked_disks.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr int kIdTries = 100;
constexpr double kLongestRemovalSec = 120;

bool IsIdFree(Cluster& cluster, int64_t id) try {
  cluster.Get("/cluster/nextid", {{"vmid", id}});
  return true;
} catch (const ProxmoxRefusal& refusal) {
  if (!refusal.Says("already exists")) throw;
  return false;
}

// A token for one pool gets 403 alike for a VM that is missing, another's, or not yet made to the end.
Presence LookForVm(Cluster& cluster, const Asset& vm) try {
  const bool ours = ProxmoxField(ReadVmConfiguration(cluster, vm.node, vm.id), "name") == vm.name;
  return ours ? Presence::kOurs : Presence::kAnothers;
} catch (const ProxmoxRefusal& refusal) {
  if (refusal.status() != 403 && !refusal.Says("does not exist")) throw;
  if (IsIdFree(cluster, vm.id)) return Presence::kAbsent;
  if (refusal.status() != 403) return Presence::kElsewhere;
  // Or it may be ours after all, and only the privilege is gone.
  if (!cluster.MayDo("VM.Audit", "/pool/" + cluster.settings().pool)) throw;
  return Presence::kAnothers;
}

std::string StoragePath(const Asset& volume) {
  return fmt::format("/nodes/{}/storage/{}", volume.node, volume.storage);
}

// Nothing if it is absent.
std::string SizeOfVolume(Cluster& cluster, const Asset& volume) {
  const Json items = cluster.Get(StoragePath(volume) + "/content", {{"content", volume.kind}});
  for (const Json& item : ProxmoxList(items)) {
    if (ProxmoxField(item, "volid") == volume.Volume()) return ProxmoxField(item, "size");
  }
  return "";
}

Presence LookFor(Cluster& cluster, const Asset& asset) {
  if (!asset.IsVolume()) return LookForVm(cluster, asset);
  return SizeOfVolume(cluster, asset).empty() ? Presence::kAbsent : Presence::kOurs;
}

// A clone's task is listed under its template's id, and an upload's on the node that we talk to.
TaskFilter MakersOf(const Asset& asset) {
  if (asset.IsVolume()) return {"localhost", "imgcopy"};
  return asset.source != 0 ? TaskFilter{asset.node, "qmclone", asset.source} : TaskFilter{asset.node, "", asset.id};
}

std::unique_ptr<OwnedAsset> MakeVm(Cluster& cluster, const std::string& node, int64_t source, Json parameters) {
  const ProxmoxSettings& settings = cluster.settings();
  const std::string path = source != 0 ? ProxmoxVmPath(node, source) + "/clone" : fmt::format("/nodes/{}/qemu", node);
  std::random_device random;
  for (int tries = 0; tries < kIdTries; ++tries) {
    const int64_t id = std::uniform_int_distribution(settings.first_id, settings.last_id)(random);
    if (!IsIdFree(cluster, id)) continue;
    auto vm =
        std::make_unique<OwnedAsset>(settings, Asset{"vm", settings.endpoint.url, node, NewAssetName(), id, source});
    parameters.update({{source != 0 ? "newid" : "vmid", id}, {"name", vm->asset().name}, {"pool", settings.pool}});
    Presence found = Presence::kAbsent;
    const auto is_taken = [&] {
      found = LookForVm(cluster, vm->asset());
      return found != Presence::kAbsent;
    };
    cluster.Converge(MakersOf(vm->asset()), is_taken, [&] { return cluster.api().Call("POST", path, parameters); });
    // The second look is for a request of ours that timed out, and was acted on late.
    if (found == Presence::kOurs || FindAsset(cluster, vm->asset()) == Presence::kOurs) return vm;
    vm->Disown();
  }
  Fail("found no free VM id from {} to {}; widen ids in {}, or run `proctor cleanup`", settings.first_id,
       settings.last_id, settings.file.native());
}

}  // namespace

Json ReadVmConfiguration(Cluster& cluster, const std::string& node, int64_t id) {
  return cluster.Get(ProxmoxVmPath(node, id) + "/config", {{"current", 1}});
}

void SetVmRunning(Cluster& cluster, const Asset& vm, bool running) {
  const std::string path = ProxmoxVmPath(vm.node, vm.id) + "/status/";
  cluster.Converge(
      {vm.node, "", vm.id},
      [&] { return ProxmoxField(cluster.Get(path + "current"), "status") == (running ? "running" : "stopped"); },
      [&] { return cluster.api().Call("POST", path + (running ? "start" : "stop")); });
}

Presence FindAsset(Cluster& cluster, const Asset& asset) {
  if (!asset.IsVolume()) {
    cluster.AwaitTasks({asset.node, "", asset.id});
    if (LookForVm(cluster, asset) == Presence::kOurs) return Presence::kOurs;
  }
  cluster.AwaitTasks(MakersOf(asset));
  return LookFor(cluster, asset);
}

Presence RemoveAsset(Cluster& cluster, const Asset& asset) {
  const Presence found = FindAsset(cluster, asset);
  if (found == Presence::kElsewhere) Fail("it has moved to another node, where it is named {}", asset.name);
  if (found != Presence::kOurs) return found;
  const auto is_gone = [&] { return LookFor(cluster, asset) != Presence::kOurs; };
  if (asset.IsVolume()) {
    const std::string path = fmt::format("{}/content/{}", StoragePath(asset), PercentEncode(asset.Volume()));
    cluster.Converge({asset.node, "imgdel"}, is_gone, [&] { return cluster.api().Call("DELETE", path); });
  } else {
    SetVmRunning(cluster, asset, false);
    const std::string path = ProxmoxVmPath(asset.node, asset.id);
    cluster.Converge({asset.node, "", asset.id}, is_gone, [&] { return cluster.api().Call("DELETE", path); });
  }
  return found;
}

OwnedAsset::OwnedAsset(ProxmoxSettings settings, Asset asset)
    : settings_(std::move(settings)), record_(AssetRecord::Write(std::move(asset))) {}

OwnedAsset::~OwnedAsset() {
  if (!owned_) return;
  try {
    Cluster cluster(settings_);
    cluster.api().IgnoreInterrupts();
    cluster.BeginStep("removing it", std::min(settings_.timeout_sec, kLongestRemovalSec));
    if (RemoveAsset(cluster, asset()) == Presence::kOurs) {
      for (const AssetRecord& disk : RecordLeakedDisks(cluster, asset()))
        fmt::print(stderr, "proctor: {} is left: {}\n", disk.asset().Describe(), RemedyForDisk(disk));
    }
    record_.Erase();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "proctor: %s may be left, for `proctor cleanup`: %s\n", asset().Describe().c_str(),
                 Printable(error.what()).c_str());
  }
}

void OwnedAsset::KeepAsTemplate() {
  Asset kept = asset();
  kept.kind = "template";
  record_ = AssetRecord::Write(std::move(kept));
  owned_ = false;
}

void OwnedAsset::Disown() {
  owned_ = false;
  record_.Erase();
}

std::unique_ptr<OwnedAsset> CreateVm(Cluster& cluster, const std::string& node, const Json& options) {
  cluster.BeginStep("creating a VM on " + node);
  return MakeVm(cluster, node, 0, options);
}

std::unique_ptr<OwnedAsset> CloneVm(Cluster& cluster, const std::string& node, int64_t template_id) {
  cluster.BeginStep(fmt::format("cloning template {} on {}", template_id, node));
  Json parameters = {{"full", 0}, {"description", "One trial of Proctor's. If it lingers, run proctor cleanup."}};
  if (cluster.settings().full_clones) parameters.update({{"full", 1}, {"storage", cluster.settings().storage}});
  return MakeVm(cluster, node, template_id, std::move(parameters));
}

std::unique_ptr<OwnedAsset> UploadVolume(Cluster& cluster, const std::string& node, const std::string& content,
                                         const std::filesystem::path& file, const std::string& sha256) {
  constexpr double kSlowUploadBytesPerSec = 1e6;
  const ProxmoxSettings& settings = cluster.settings();
  const uintmax_t size = std::filesystem::file_size(file);
  auto owned = std::make_unique<OwnedAsset>(
      settings, Asset{content, settings.endpoint.url, node, NewAssetName(), 0, 0, settings.media_storage});
  const Asset& volume = owned->asset();
  cluster.BeginStep(fmt::format("uploading to {} on {}", volume.storage, node),
                    settings.timeout_sec + static_cast<double>(size) / kSlowUploadBytesPerSec);
  cluster.Converge(
      MakersOf(volume), [&] { return SizeOfVolume(cluster, volume) == std::to_string(size); },
      [&] { return cluster.api().Upload(StoragePath(volume) + "/upload", content, file, volume.FileName(), sha256); });
  return owned;
}

}  // namespace proctor
