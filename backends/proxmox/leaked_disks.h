#pragma once

#include "backends/proxmox/cluster.h"
#include "backends/proxmox/records.h"

// Proxmox removes a VM even if it cannot free its disk, and says so only in the task's log. The token's rights to the
// disk end with the VM, so only an administrator can see or remove it.
namespace proctor {

// Once `removed` is gone. Gives a new record for each disk that it left.
std::vector<AssetRecord> RecordLeakedDisks(Cluster& cluster, const Asset& removed);

// What the user should do about one.
std::string RemedyForDisk(const AssetRecord& record);

}  // namespace proctor
