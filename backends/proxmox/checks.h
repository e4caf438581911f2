#pragma once

#include <string>

#include "backends/proxmox/cluster.h"

// What `proctor doctor` asks of a cluster. Each returns what it saw, or throws what is wrong.
namespace proctor {

std::string CheckCertificate(Cluster& cluster);
std::string CheckToken(Cluster& cluster);
std::string CheckProxmoxVersion(Cluster& cluster);
std::string CheckPrivileges(Cluster& cluster);
std::string CheckStorages(Cluster& cluster, const std::string& node);
std::string CheckTemplate(Cluster& cluster, const std::string& node);

}  // namespace proctor
