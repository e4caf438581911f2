#pragma once

#include <memory>

#include "backends/proxmox/cluster.h"
#include "backends/proxmox/records.h"

// Making and removing VMs and volumes.
namespace proctor {

enum class Presence : uint8_t {
  kAbsent,
  kOurs,
  kAnothers,   // The id is taken by a VM with another name, or by one outside the pool.
  kElsewhere,  // The id is taken on another node.
};

// Once any task that may be making it has ended.
Presence FindAsset(Cluster& cluster, const Asset& asset);
// Removes it if it is ours, and says how it was found.
Presence RemoveAsset(Cluster& cluster, const Asset& asset);

// An asset that is recorded, and may or may not exist. It is removed with this object, also after Ctrl-C. If that
// fails, the record stays for `proctor cleanup`.
class OwnedAsset {
 public:
  OwnedAsset(ProxmoxSettings settings, Asset asset);
  OwnedAsset(const OwnedAsset&) = delete;
  OwnedAsset& operator=(const OwnedAsset&) = delete;
  ~OwnedAsset();

  const Asset& asset() const { return record_.asset(); }
  std::string VmPath() const { return ProxmoxVmPath(asset().node, asset().id); }

  void KeepAsTemplate();
  // For an id that went to another's VM.
  void Disown();

 private:
  ProxmoxSettings settings_;
  AssetRecord record_;
  bool owned_ = true;
};

// Each picks a free id at random, and another if it loses the race for that one.
std::unique_ptr<OwnedAsset> CreateVm(Cluster& cluster, const std::string& node, const Json& options);
std::unique_ptr<OwnedAsset> CloneVm(Cluster& cluster, const std::string& node, int64_t template_id);

// To the media storage. `content` is "iso" or "import".
std::unique_ptr<OwnedAsset> UploadVolume(Cluster& cluster, const std::string& node, const std::string& content,
                                         const std::filesystem::path& file, const std::string& sha256);

// As it is in force, without changes that wait for a restart.
Json ReadVmConfiguration(Cluster& cluster, const std::string& node, int64_t id);
void SetVmRunning(Cluster& cluster, const Asset& vm, bool running);

}  // namespace proctor
