#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/fd.h"

// Proctor removes from a cluster only what it wrote down before asking for it.
namespace proctor {

// Something on a cluster. Its name is random, so nothing else there has it, while an id may pass to another's VM.
struct Asset {
  std::string kind;  // "vm", "template", a leaked "disk", or a volume's content type: "iso" or "import".
  std::string url;
  std::string node;
  std::string name;
  int64_t id = 0;            // Of a VM or template.
  int64_t source = 0;        // The template of a clone.
  std::string storage = {};  // Of a volume.
  std::string disk = {};     // The volume id of a leaked disk, whose name is only its record's.

  bool IsVolume() const { return kind == "iso" || kind == "import"; }
  std::string FileName() const { return name + (kind == "iso" ? ".iso" : ".qcow2"); }
  std::string Volume() const { return storage + ":" + kind + "/" + FileName(); }
  std::string Describe() const;
};

std::string NewAssetName();

// An asset's file in the user's state folder. It is locked for as long as this object lives, and so no longer than its
// process.
class AssetRecord {
 public:
  // It is on the disk when this returns, in place of any with the same name.
  static AssetRecord Write(Asset asset);
  static std::vector<std::filesystem::path> List();
  // Nothing if its owner lives, or has just erased it.
  static std::optional<AssetRecord> Adopt(const std::filesystem::path& file);

  const Asset& asset() const { return asset_; }
  std::filesystem::path file() const;
  void Erase() const;

 private:
  AssetRecord(Asset asset, Fd lock) : asset_(std::move(asset)), lock_(std::move(lock)) {}

  Asset asset_;
  Fd lock_;
};

}  // namespace proctor
