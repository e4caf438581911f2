#include "backends/proxmox/cleanup.h"

#include <algorithm>
#include <iterator>

#include "backends/proxmox/assets.h"
#include "backends/proxmox/leaked_disks.h"
#include "common/base/error.h"

namespace proctor {
namespace {

std::string CleanUpOne(Cluster& cluster, const AssetRecord& record, bool dry_run, std::vector<AssetRecord>& disks) {
  const Asset& asset = record.asset();
  cluster.BeginStep("removing it");
  if (!cluster.OnlineNodes().contains(asset.node)) Fail("its node is down or unknown");
  const Presence found = dry_run ? FindAsset(cluster, asset) : RemoveAsset(cluster, asset);
  // One that is absent may have been destroyed as its owner died.
  if (!dry_run && found != Presence::kAnothers)
    std::ranges::move(RecordLeakedDisks(cluster, asset), std::back_inserter(disks));
  if (!dry_run) record.Erase();
  if (found == Presence::kOurs) return dry_run ? "would remove" : "removed";
  return found == Presence::kAbsent ? "gone" : "not ours";
}

}  // namespace

std::vector<CleanupResult> CleanUp(Cluster& cluster, const CleanupRequest& request) {
  std::vector<CleanupResult> results;
  std::vector<AssetRecord> orphans;
  std::vector<AssetRecord> disks;
  for (const std::filesystem::path& file : AssetRecord::List()) {
    try {
      std::optional<AssetRecord> record = AssetRecord::Adopt(file);
      if (!record || record->asset().url != cluster.settings().endpoint.url) continue;
      if (!request.templates && record->asset().kind == "template") continue;
      (record->asset().kind == "disk" ? disks : orphans).push_back(std::move(*record));
    } catch (const std::exception& error) {
      results.push_back({file, "failed", error.what()});
    }
  }
  // A clone goes before its data ISO and its template.
  for (const char* kind : {"vm", "iso", "import", "template"}) {
    for (const AssetRecord& record : orphans) {
      if (record.asset().kind != kind) continue;
      try {
        results.push_back({record.asset().Describe(), CleanUpOne(cluster, record, request.dry_run, disks)});
      } catch (const std::exception& error) {
        results.push_back({record.asset().Describe(), "failed", error.what()});
      }
    }
  }
  for (const AssetRecord& disk : disks) results.push_back({disk.asset().Describe(), "failed", RemedyForDisk(disk)});
  return results;
}

}  // namespace proctor
