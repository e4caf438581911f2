#include "common/host/tree.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinkHops = 40;  // As in Linux.

// Follows links as the kernel would. Each is followed once, so a web of them costs no more than its size.
class LinkResolver {
 public:
  struct End {
    std::string path;
    int hops = 1;
  };

  explicit LinkResolver(const Tree& tree) : tree_(tree) {}

  // Nullopt if the link leaves the tree, loops or takes too many hops.
  std::optional<End> Follow(const std::string& link, int depth = 1) {
    if (const auto known = ends_.find(link); known != ends_.end()) return known->second;
    ends_[link] = std::nullopt;  // For a loop to find.
    return ends_[link] = depth > kMaxLinkHops ? std::nullopt : Walk(Parent(link), tree_.at(link).data(), depth);
  }

 private:
  std::optional<End> Walk(std::string at, std::string_view target, int depth) {
    if (target.starts_with('/')) {
      if (!IsWithin(target, kWorkspaceDir)) return std::nullopt;
      target.remove_prefix(std::strlen(kWorkspaceDir));
      at.clear();
    }
    int hops = 1;
    for (const std::string& part : Split(target, '/')) {
      if (part.empty() || part == ".") continue;
      if (part == ".." && at.empty()) return std::nullopt;
      at = part == ".." ? Parent(at) : at.empty() ? part : fmt::format("{}/{}", at, part);
      if (const auto found = tree_.find(at); found != tree_.end() && found->second.kind == EntryKind::kLink) {
        std::optional<End> end = Follow(at, depth + 1);
        if (!end || (hops += end->hops) > kMaxLinkHops) return std::nullopt;
        at = std::move(end->path);
      }
      if (at.size() > kMaxPathBytes) return std::nullopt;  // No such entry can exist, and this bounds the work.
    }
    return End{std::move(at), hops};
  }

  const Tree& tree_;
  std::map<std::string, std::optional<End>> ends_;
};

}  // namespace

std::string Parent(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

bool IsWithinPathLimits(const std::string& path) {
  return path.size() <= kMaxPathBytes && static_cast<size_t>(std::ranges::count(path, '/')) < kMaxTreeDepth;
}

// Sizes are added up before anything is read, so that an oversized folder is refused quickly.
void TreeEntry::Append(std::string_view bytes) {
  if (data_.use_count() > 1) data_ = std::make_shared<std::string>(*data_);
  *data_ += bytes;
}

Tree ListFolder(const fs::path& dir, std::vector<Dropped>& special, int64_t max_bytes, int64_t max_entries) {
  Tree tree;
  uintmax_t bytes = 0;
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(dir)) {
    const std::string path = item.path().lexically_relative(dir);
    if (!IsWithinPathLimits(path)) {
      Reject("{}: a path may have at most {} levels and {} bytes", item.path().native(), kMaxTreeDepth, kMaxPathBytes);
    }
    const fs::file_status status = item.symlink_status();
    if (fs::is_symlink(status)) {
      tree[path] = {EntryKind::kLink, fs::read_symlink(item.path())};
      if (tree[path].data().size() > kMaxPathBytes) Reject("{}: the link's target is too long", item.path().native());
    } else if (fs::is_directory(status)) {
      tree[path] = {};
    } else if (fs::is_regular_file(status)) {
      const bool executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
      tree[path] = {executable ? EntryKind::kExecutable : EntryKind::kFile};
      bytes += item.file_size();
    } else {
      special.push_back({path, "a special file"});
    }
    if (std::cmp_greater(bytes, max_bytes))
      Reject("{}: takes its folder over {} MiB", item.path().native(), max_bytes >> 20);
    if (std::cmp_greater(tree.size() + special.size(), max_entries)) {
      Reject("{}: more than {} files and folders", dir.native(), max_entries);
    }
  }
  return tree;
}

Tree LoadTree(const fs::path& dir, std::vector<Dropped>& special) try {
  Tree tree = ListFolder(dir, special, kMaxTreeBytes, kMaxTreeEntries);
  for (auto& [path, entry] : tree) {
    if (entry.IsFile())
      entry = {entry.kind, ReadUpTo(Open(dir / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get(), kMaxTreeBytes)};
  }
  return tree;
} catch (const std::system_error& error) {
  Reject("{}: {}", dir.native(), error.what());
}

std::vector<std::string> EscapingLinks(const Tree& tree) {
  std::vector<std::string> links;
  LinkResolver resolver(tree);
  for (const auto& [path, entry] : tree) {
    if (entry.kind == EntryKind::kLink && !resolver.Follow(path)) links.push_back(path);
  }
  return links;
}

void Erase(Tree& tree, const std::string& path) {
  // '0' follows '/', so this range is everything below the path.
  tree.erase(tree.lower_bound(path + "/"), tree.lower_bound(path + "0"));
  tree.erase(path);
}

void Put(Tree& tree, const std::string& path, TreeEntry entry) {
  for (std::string parent = Parent(path); !parent.empty(); parent = Parent(parent)) tree[parent] = {};
  if (entry.kind != EntryKind::kDirectory) Erase(tree, path);
  tree[path] = std::move(entry);
}

Folder Measure(const Tree& tree, std::string path_in_sandbox) {
  Folder folder{std::move(path_in_sandbox), 0, static_cast<int64_t>(tree.size())};
  for (const auto& item : tree) {
    folder.bytes += (static_cast<int64_t>(item.second.data().size()) + kPageBytes - 1) / kPageBytes * kPageBytes;
  }
  return folder;
}

std::string Digest(const Tree& tree, const std::function<std::string(const std::string&)>& hash_of_file) {
  std::string listing;
  for (const auto& [path, entry] : tree) {
    const std::string hash = hash_of_file && entry.IsFile() ? hash_of_file(path) : Sha256Hex(entry.data());
    listing += fmt::format("{} {} {}", static_cast<int>(entry.kind), hash, path) + '\0';
  }
  return Sha256Hex(listing);
}

std::string HashOfFolder(const fs::path& dir) try {
  std::vector<Dropped> special;
  return Digest(ListFolder(dir, special, int64_t{1} << 40, 1'000'000), [&](const std::string& path) {
    return Sha256HexOfFile(Open(dir / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get());
  });
} catch (const std::system_error& error) {
  Reject("{}: {}", dir.native(), error.what());
}

void Emit(const Tree& tree, TreeSink& sink) {
  for (const auto& [path, entry] : tree) {
    sink.Entry(path, entry.kind, entry.kind == EntryKind::kLink ? entry.data() : "");
    if (entry.IsFile()) sink.Data(entry.data());
  }
}

void TreeCollector::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  file_ = nullptr;
  // One more than the budget, which says that the budget ran out.
  if (--entries_left_ < -1) Fail("the guest sent too many files");
  if (kind == EntryKind::kDropped) return dropped.push_back({path, Printable(detail, 200)});
  const auto parent = tree.find(Parent(path));
  const bool has_parent =
      Parent(path).empty() || (parent != tree.end() && parent->second.kind == EntryKind::kDirectory);
  if (!has_parent || !IsWithinPathLimits(path) || tree.contains(path) || detail.empty() == (kind == EntryKind::kLink)) {
    Fail("the guest sent a malformed tree at '{}'", Printable(path, 200));
  }
  TreeEntry& entry = tree[path] = {kind, detail};
  if (entry.IsFile()) file_ = &entry;
}

void TreeCollector::Data(std::string_view bytes) {
  bytes_left_ -= static_cast<int64_t>(bytes.size());
  if (bytes_left_ < 0 || file_ == nullptr) Fail("the guest sent too many bytes");
  file_->Append(bytes);
}

}  // namespace proctor
