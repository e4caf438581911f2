#include "backends/proxmox/leaked_disks.h"

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {

std::vector<AssetRecord> RecordLeakedDisks(Cluster& cluster, const Asset& removed) {
  std::vector<AssetRecord> records;
  if (removed.IsVolume()) return records;
  for (const std::string& line : cluster.LogOfLastSuccess({removed.node, "qmdestroy", removed.id})) {
    for (const std::string_view sign : {"Could not remove disk '", "failed to get path and owner of volume '"}) {
      const size_t at = line.find(sign);
      if (at == std::string::npos) continue;
      Asset disk{"disk", removed.url, removed.node, NewAssetName()};
      disk.disk = Printable(Split(line.substr(at + sign.size()), '\'')[0], 200);
      records.push_back(AssetRecord::Write(std::move(disk)));
    }
  }
  return records;
}

std::string RemedyForDisk(const AssetRecord& record) {
  return fmt::format("Proxmox removed its VM and could not free it; run `pvesm free '{}'` on {}, and then delete {}",
                     record.asset().disk, record.asset().node, record.file().native());
}

}  // namespace proctor
