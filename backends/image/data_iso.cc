#include "backends/image/data_iso.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>

#include "backends/image/cache.h"
#include "backends/image/file_hash.h"
#include "backends/image/iso.h"
#include "backends/image/packages.h"
#include "backends/image/recipe.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxIsoNameBytes = 253;  // Linux cuts a longer one.

// As sha256sum writes it.
std::string ManifestLine(const std::string& hash, const std::string& path) {
  std::string name;
  for (const char c : path) name += c == '\\' ? "\\\\" : c == '\n' ? "\\n" : c == '\r' ? "\\r" : std::string(1, c);
  return fmt::format("{}{}  {}\n", name == path ? "" : "\\", hash, name);
}

bool NamesFit(const std::string& path) {
  return std::ranges::all_of(Split(path, '/'), [](const std::string& name) { return name.size() <= kMaxIsoNameBytes; });
}

void RequireFit(const std::string& path, const TreeEntry& entry) {
  if (NamesFit(path) && (entry.kind != EntryKind::kLink || NamesFit(entry.data()))) return;
  Reject("{}: a name on an ISO can have {} bytes", Printable(path, 300), kMaxIsoNameBytes);
}

// All that goes on one data ISO. It borrows the request's workspace.
class DataIsoContents {
 public:
  DataIsoContents(const DataIsoRequest& request, bool whole_workspace)
      : label_(request.bootstrap ? "CIDATA" : "PROCTOR") {
    std::set<std::string> packages = request.packages;
    if (request.bootstrap) packages.insert({"dbus", "python3", "python3-pytest", "qemu-guest-agent", "xz-utils"});
    AddText("FORMAT", "1\n");
    if (!packages.empty()) AddPackages(packages, request.refresh);
    if (request.workspace != nullptr) AddWorkspace(*request.workspace, whole_workspace);
    for (const fs::path& folder : request.folders) AddFolder(folder);
    for (const fs::path& image : request.images) {
      const std::string path = "images/" + image.filename().native();
      hashes_[path] = HashOfFile(image);
      entries_[path] = {EntryKind::kFile, {}, image};
    }
    if (request.bootstrap) AddBootstrap();

    std::string manifest;
    for (const auto& [path, hash] : hashes_) manifest += ManifestLine(hash, path);
    data_iso_.manifest_sha256 = Sha256Hex(manifest);
    AddText("SHA256SUMS", std::move(manifest));
    if (request.bootstrap) AddCloudInit();
  }

  // Unlike the manifest, it also covers links, folders and modes.
  std::string Key() const {
    std::string listing = data_iso_.manifest_sha256;
    for (const auto& [path, entry] : entries_) {
      listing += fmt::format("{} {}{}", static_cast<int>(entry.kind), path, '\0');
      if (entry.kind == EntryKind::kLink) listing += fmt::format("{}{}", entry.data, '\0');
    }
    return listing;
  }

  std::string Write(const fs::path& out) const {
    return WriteIso(entries_, label_, Open(out, O_WRONLY | O_CREAT | O_TRUNC, 0666).get());
  }

  DataIso At(const fs::path& iso, std::string sha256) {
    data_iso_.iso = iso;
    data_iso_.sha256 = std::move(sha256);
    return data_iso_;
  }

 private:
  void AddText(const std::string& path, std::string text) {
    hashes_[path] = Sha256Hex(text);
    entries_[path] = {EntryKind::kFile, texts_.emplace_back(std::move(text))};
  }

  void AddFile(const std::string& path, const fs::path& file, EntryKind kind = EntryKind::kFile) {
    hashes_[path] = Sha256HexOfFile(Open(file, O_RDONLY).get());
    entries_[path] = {kind, {}, file};
  }

  void AddPackages(const std::set<std::string>& packages, bool refresh) {
    const fs::path dir = EnsurePackages(packages, refresh);
    for (const auto& [path, hash] : VerifyPackages(dir)) {
      hashes_[path] = hash;
      entries_[path] = {EntryKind::kFile, {}, dir / path};
    }
    AddText("packages.txt", Join({packages.begin(), packages.end()}, "\n") + "\n");
  }

  void AddWorkspace(const Tree& workspace, bool whole) {
    entries_["workspace"] = {};
    for (const auto& [name, entry] : workspace) {
      if (!whole && (!entry.IsFile() || !NamesFit(name))) continue;
      const std::string path = "workspace/" + name;
      RequireFit(path, entry);
      entries_[path] = {entry.kind, entry.data()};
      if (entry.IsFile()) data_iso_.files[hashes_[path] = Sha256Hex(entry.data())] = path;
    }
  }

  void AddFolder(const fs::path& dir) {
    const std::string top = fmt::format("agent/{}", dir.filename().native());
    entries_[top] = {};
    for (const auto& [name, entry] : ListStagedFolder(dir)) {
      const std::string path = fmt::format("{}/{}", top, name);
      RequireFit(path, entry);
      if (entry.IsFile()) {
        AddFile(path, dir / name, entry.kind);
      } else {
        entries_[path] = {entry.kind, texts_.emplace_back(entry.data())};
      }
    }
  }

  void AddBootstrap() {
    std::vector<fs::path> inputs = LayerInputs(GuestCommands());
    for (const char* folder : {"agents", "cheats", "first-task", "libraries", "swebench"})
      inputs.push_back(InstallPrefix() / "share/proctor" / folder);
    const fs::path entry = CacheEntry("deb", inputs);
    EnsureEntry(entry, "make-guest-deb", {InstallPrefix()});
    const std::string deb = fmt::format("proctor-guest_{}_amd64.deb", kVersion);
    AddFile("bootstrap/" + deb, entry / deb);
    for (const std::string script : {"check-medium", "use-medium"})
      AddFile("bootstrap/" + script, RecipeDir() / script);
  }

  // These name the manifest, so it cannot name them.
  void AddCloudInit() {
    constexpr std::string_view kGap = "@MANIFEST@";
    std::string script = ReadSmallFile(RecipeDir() / "user-data");
    AddText("user-data", script.replace(script.find(kGap), kGap.size(), data_iso_.manifest_sha256));
    AddText("meta-data",
            fmt::format("instance-id: proctor-{}\n", data_iso_.manifest_sha256.substr(0, kCacheKeyDigits)));
    AddText("network-config", "version: 2\nethernets: {}\n");
  }

  const char* label_;
  std::map<std::string, IsoEntry> entries_;
  std::map<std::string, std::string> hashes_;
  std::deque<std::string> texts_;
  DataIso data_iso_;
};

}  // namespace

DataIso WriteDataIso(const DataIsoRequest& request, const fs::path& out) {
  DataIsoContents contents(request, /*whole_workspace=*/true);
  return contents.At(out, contents.Write(out));
}

DataIso EnsureDataIso(const DataIsoRequest& request) {
  DataIsoContents contents(request, /*whole_workspace=*/false);
  const fs::path entry = CacheEntry("medium", {}, contents.Key());
  const auto is_whole = [&] {
    return fs::exists(entry / "sha256") && ReadSmallFile(entry / "sha256") == HashOfFile(entry / "medium.iso");
  };
  if (!is_whole()) {
    const Fd lock = LockCache();
    if (!is_whole()) {
      const fs::path draft = NewDraft();
      const std::string sha256 = contents.Write(draft / "medium.iso");
      WriteAll(Open(draft / "sha256", O_WRONLY | O_CREAT, 0666).get(), sha256, "a hash");
      CommitDraft(draft, entry);
    }
  }
  MarkUsed(entry);
  return contents.At(entry / "medium.iso", ReadSmallFile(entry / "sha256"));
}

}  // namespace proctor
