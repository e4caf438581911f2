#include "backends/proxmox/records.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "backends/proxmox/settings.h"
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/user_folder.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAssetPrefix = "proctor-";
constexpr size_t kAssetNameBytes = 12;

fs::path RecordsFolder() { return StateFolder() / "proxmox"; }
fs::path RecordFile(const Asset& asset) { return RecordsFolder() / (asset.name + ".json"); }

Asset ParseAsset(const std::string& text, const fs::path& file) {
  const Node root = ParseJsonConfig(text, file);
  root.CheckFormat();
  Asset asset{root.Get("kind").OneOf({"vm", "template", "disk", "iso", "import"}), root.Get("url").String(),
              ProxmoxName(root.Get("node")), ProxmoxName(root.Get("name"))};
  if (asset.name != file.stem() || asset.name.size() != kAssetPrefix.size() + 2 * kAssetNameBytes) {
    root.Get("name").Reject("this is not the name that Proctor recorded");
  }
  if (asset.IsVolume()) {
    asset.storage = ProxmoxName(root.Get("storage"));
  } else if (asset.kind == "disk") {
    asset.disk = root.Get("disk").String();
    if (asset.disk != Printable(asset.disk) || asset.disk.find('\'') != std::string::npos)
      root.Get("disk").Reject("this is not the volume that Proctor recorded");
  } else {
    asset.id = root.Get("id").Integer(kLowestVmId, kHighestVmId);
    asset.source = root.Get("source").Integer(0, kHighestVmId);
  }
  return asset;
}

}  // namespace

std::string Asset::Describe() const {
  if (kind == "disk") return fmt::format("disk {} on {}", disk, node);
  return IsVolume() ? fmt::format("{} on {}", Volume(), node)
                    : fmt::format("{} {} on {}", kind == "vm" ? "VM" : kind, id, node);
}

std::string NewAssetName() { return std::string(kAssetPrefix) + RandomHex(kAssetNameBytes); }

AssetRecord AssetRecord::Write(Asset asset) {
  const fs::path file = RecordFile(asset);
  const fs::path draft = RecordsFolder() / (std::string(kDraftPrefix) + asset.name);
  if (fs::create_directories(RecordsFolder())) Flush(RecordsFolder().parent_path());
  Json fields = {{"format", 1},        {"kind", asset.kind}, {"url", asset.url},       {"node", asset.node},
                 {"name", asset.name}, {"id", asset.id},     {"source", asset.source}, {"storage", asset.storage}};
  if (asset.kind == "disk") fields["disk"] = asset.disk;
  // Locked before it has its name, or a cleanup could take it for an orphan.
  Fd lock = Open(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  Check(::flock(lock.get(), LOCK_EX), "lock", file.native());
  WriteAll(lock.get(), DumpJson(fields) + "\n", file.native());
  Check(::fsync(lock.get()), "flush", file.native());
  fs::rename(draft, file);
  Flush(RecordsFolder());
  return {std::move(asset), std::move(lock)};
}

std::vector<fs::path> AssetRecord::List() {
  std::vector<fs::path> files;
  if (!fs::exists(RecordsFolder())) return files;
  for (const fs::path& file : fs::directory_iterator(RecordsFolder())) {
    if (file.filename().native().starts_with(kAssetPrefix) && file.extension() == ".json") files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

std::optional<AssetRecord> AssetRecord::Adopt(const fs::path& file) {
  Fd lock(::open(file.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));  // NFS locks only what is writable.
  if (!lock && errno == ENOENT) return std::nullopt;
  Check(lock.get(), "open", file.native());
  const int locked = ::flock(lock.get(), LOCK_EX | LOCK_NB);
  if (locked != 0 && errno == EWOULDBLOCK) return std::nullopt;
  Check(locked, "lock", file.native());
  struct stat info {};
  Check(::fstat(lock.get(), &info), "inspect", file.native());
  if (info.st_nlink == 0) return std::nullopt;
  Asset asset = ParseAsset(ReadUpTo(lock.get(), kMaxConfigBytes), file);
  return AssetRecord(std::move(asset), std::move(lock));
}

fs::path AssetRecord::file() const { return RecordFile(asset_); }

void AssetRecord::Erase() const { fs::remove(file()); }

}  // namespace proctor
