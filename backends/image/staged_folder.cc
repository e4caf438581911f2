#include "backends/image/staged_folder.h"

#include <fcntl.h>

#include "backends/image/cache.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/real_path.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

std::string HashStagedFolder(const fs::path& dir, const Tree& tree) {
  return Digest(tree, [&](const std::string& path) {
    ThrowIfInterrupted();
    return Sha256HexOfFile(Open(dir / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get());
  });
}

void RefuseSecrets(const fs::path& dir, const char* flag, const Tree& tree, const std::vector<fs::path>& secrets) {
  std::vector<std::pair<fs::path, fs::path>> reaches = {{dir, RealPath(dir)}};
  for (const auto& [path, entry] : tree) {
    std::error_code nowhere;
    if (entry.kind != EntryKind::kLink && !(entry.IsFile() && fs::hard_link_count(dir / path) > 1)) continue;
    if (fs::path real = fs::canonical(dir / path, nowhere); !nowhere) reaches.emplace_back(dir / path, std::move(real));
  }
  for (const fs::path& secret : secrets) {
    const fs::path hidden = RealPath(secret);
    const bool is_file = fs::is_regular_file(hidden);
    for (const auto& [named, real] : reaches) {
      if (IsWithin(real.native(), hidden.native()) || IsWithin(hidden.native(), real.native()) ||
          (is_file && fs::equivalent(real, hidden))) {
        Reject("{}: {} must not reach {}", named.native(), flag, secret.native());
      }
    }
  }
}

void OpenToAll(const fs::path& dir, const Tree& tree) {
  fs::permissions(dir, fs::perms{0755});
  for (const auto& [path, entry] : tree) {
    if (entry.kind == EntryKind::kLink) continue;
    fs::permissions(dir / path, entry.kind == EntryKind::kFile ? fs::perms{0644} : fs::perms{0755});
  }
}

void CopyAgentFolder(const fs::path& dir, const Tree& tree, const fs::path& copy) {
  for (const auto& [path, entry] : tree) {
    ThrowIfInterrupted();
    if (entry.kind == EntryKind::kLink) {
      fs::create_symlink(entry.data(), copy / path);
    } else {
      entry.IsFile() ? fs::copy_file(dir / path, copy / path) : fs::create_directory(copy / path);
    }
  }
  OpenToAll(copy, tree);
}

StagedFolder StagedAs(const char* kind, const std::string& sha256) {
  return {CacheDir() / fmt::format("{}-{}", kind, sha256.substr(0, kCacheKeyDigits)), sha256};
}

// A copy is checked each time, because nothing flushes its thousands of files to the disk.
bool HasHash(const fs::path& copy, const std::string& sha256) {
  return fs::exists(copy) && HashStagedFolder(copy, ListStagedFolder(copy)) == sha256;
}

}  // namespace

Tree ListStagedFolder(const fs::path& dir) {
  std::vector<Dropped> special;
  Tree tree = ListFolder(dir, special, kMaxStagedBytes, kMaxStagedEntries);
  if (!special.empty()) Reject("{}: a special file cannot be part of an agent", (dir / special[0].path).native());
  return tree;
}

StagedFolder StageAgentFolder(const fs::path& dir, const char* flag, const std::vector<fs::path>& secrets) {
  if (!fs::is_directory(dir)) Reject("{}: {} must be a folder", dir.native(), flag);
  if (IsWithin(RealPath(CacheDir()).native(), RealPath(dir).native()))
    Reject("{}: it holds Proctor's cache", dir.native());
  StagedFolder folder;
  Tree tree;
  try {
    RefuseSecrets(dir, flag, {}, secrets);
    tree = ListStagedFolder(dir);
    RefuseSecrets(dir, flag, tree, secrets);
    folder = StagedAs("agent", HashStagedFolder(dir, tree));
  } catch (const std::system_error& error) {
    Reject("{}: {}", dir.native(), error.what());
  }
  const Fd lock = LockCache();
  if (!HasHash(folder.copy, folder.sha256)) {
    const fs::path draft = NewDraft();
    CopyAgentFolder(dir, tree, draft);
    if (!HasHash(draft, folder.sha256)) Reject("{}: it changed while it was being copied", dir.native());
    fs::remove_all(folder.copy);
    fs::rename(draft, folder.copy);
  }
  MarkUsed(folder.copy);
  return folder;
}

StagedFolder StageFetchedFolder(const fs::path& dir) {
  const Tree tree = ListStagedFolder(dir);
  OpenToAll(dir, tree);
  StagedFolder folder = StagedAs("library", HashStagedFolder(dir, tree));
  // Other pins may have led to the same files, and a run may be using them.
  if (!HasHash(folder.copy, folder.sha256)) {
    fs::remove_all(folder.copy);
    fs::rename(dir, folder.copy);
  }
  MarkUsed(folder.copy);
  return folder;
}

std::optional<StagedFolder> FindFetchedFolder(const std::string& sha256) {
  StagedFolder folder = StagedAs("library", sha256);
  if (!HasHash(folder.copy, sha256)) return std::nullopt;
  MarkUsed(folder.copy);
  return folder;
}

}  // namespace proctor
