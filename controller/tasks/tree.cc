#include "controller/tasks/tree.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinkHops = 40;  // As in Linux.

std::string Parent(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

bool IsWithinPathLimits(const std::string& path) {
  return path.size() <= kMaxPathBytes && static_cast<size_t>(std::ranges::count(path, '/')) < kMaxTreeDepth;
}

// Sizes are added up before anything is read, so that an oversized folder is refused quickly.
Tree ListFolder(const fs::path& dir, std::vector<Dropped>& special) {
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
      if (tree[path].data.size() > kMaxPathBytes) Reject("{}: the link's target is too long", item.path().native());
    } else if (fs::is_directory(status)) {
      tree[path] = {};
    } else if (fs::is_regular_file(status)) {
      const bool executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
      tree[path] = {executable ? EntryKind::kExecutable : EntryKind::kFile};
      bytes += item.file_size();
    } else {
      special.push_back({path, "a special file"});
    }
    if (bytes > kMaxTreeBytes) Reject("{}: takes its folder over {} MiB", item.path().native(), kMaxTreeBytes >> 20);
    if (tree.size() + special.size() > kMaxTreeEntries) {
      Reject("{}: more than {} files and folders", dir.native(), kMaxTreeEntries);
    }
  }
  return tree;
}

// Walks `target` from the folder `at` as the kernel would, and leaves `at` where it ends.
bool Resolve(const Tree& tree, std::string& at, std::string_view target, int& hops) {
  if (++hops > kMaxLinkHops) return false;
  if (target.starts_with('/')) {
    if (!IsWithin(target, kWorkspaceDir)) return false;
    target.remove_prefix(std::strlen(kWorkspaceDir));
    at.clear();
  }
  for (const std::string& part : Split(target, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      if (at.empty()) return false;
      at = Parent(at);
      continue;
    }
    std::string next = at.empty() ? part : fmt::format("{}/{}", at, part);
    const auto found = tree.find(next);
    if (found == tree.end() || found->second.kind != EntryKind::kLink) {
      at = std::move(next);
    } else if (!Resolve(tree, at, found->second.data, hops)) {
      return false;
    }
    if (at.size() > kMaxPathBytes) return false;  // No such entry can exist, and this bounds the work.
  }
  return true;
}

}  // namespace

Tree LoadTree(const fs::path& dir, std::vector<Dropped>& special) try {
  Tree tree = ListFolder(dir, special);
  for (auto& [path, entry] : tree) {
    if (entry.IsFile())
      entry.data = ReadUpTo(Open(dir / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get(), kMaxTreeBytes);
  }
  return tree;
} catch (const std::system_error& error) {
  Reject("{}: {}", dir.native(), error.what());
}

std::vector<std::string> EscapingLinks(const Tree& tree) {
  std::vector<std::string> links;
  for (const auto& [path, entry] : tree) {
    if (entry.kind != EntryKind::kLink) continue;
    std::string at = Parent(path);
    int hops = 0;
    if (!Resolve(tree, at, entry.data, hops)) links.push_back(path);
  }
  return links;
}

void Put(Tree& tree, const std::string& path, TreeEntry entry) {
  for (std::string parent = Parent(path); !parent.empty(); parent = Parent(parent)) tree[parent] = {};
  // '0' follows '/', so this range is everything below the path.
  if (entry.kind != EntryKind::kDirectory) tree.erase(tree.lower_bound(path + "/"), tree.lower_bound(path + "0"));
  tree[path] = std::move(entry);
}

Folder Measure(const Tree& tree, std::string path_in_sandbox) {
  Folder folder{std::move(path_in_sandbox), 0, static_cast<int64_t>(tree.size())};
  for (const auto& item : tree) {
    folder.bytes += (static_cast<int64_t>(item.second.data.size()) + kPageBytes - 1) / kPageBytes * kPageBytes;
  }
  return folder;
}

std::string Digest(const Tree& tree) {
  std::string listing;
  for (const auto& [path, entry] : tree) {
    listing += fmt::format("{} {} {}", static_cast<int>(entry.kind), Sha256Hex(entry.data), path) + '\0';
  }
  return Sha256Hex(listing);
}

void Emit(const Tree& tree, TreeSink& sink) {
  for (const auto& [path, entry] : tree) {
    sink.Entry(path, entry.kind, entry.kind == EntryKind::kLink ? entry.data : "");
    if (entry.IsFile()) sink.Data(entry.data);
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
  file_->data += bytes;
}

}  // namespace proctor
