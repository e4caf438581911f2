#include "controller/image/agent_folder.h"

#include <fcntl.h>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/image/cache.h"
#include "controller/tasks/task.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// Files are left empty: they need not fit in memory.
Tree ListAgentFolder(const fs::path& dir) {
  std::vector<Dropped> special;
  Tree tree = ListFolder(dir, special, kMaxAgentBytes, kMaxAgentEntries);
  if (!special.empty()) Reject("{}: a special file cannot be part of an agent", (dir / special[0].path).native());
  return tree;
}

std::string HashAgentFolder(const fs::path& dir, const Tree& tree) {
  return Digest(tree, [&](const std::string& path) {
    ThrowIfInterrupted();
    return Sha256HexOfFile(Open(dir / path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get());
  });
}

void RefuseSecrets(const fs::path& dir, const Tree& tree, const std::vector<fs::path>& secrets) {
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
        Reject("{}: --agent-dir must not reach {}", named.native(), secret.native());
      }
    }
  }
}

void CopyAgentFolder(const fs::path& dir, const Tree& tree, const fs::path& copy) {
  fs::permissions(copy, fs::perms{0755});
  for (const auto& [path, entry] : tree) {
    ThrowIfInterrupted();
    if (entry.kind == EntryKind::kLink) {
      fs::create_symlink(entry.data, copy / path);
      continue;
    }
    entry.IsFile() ? fs::copy_file(dir / path, copy / path) : fs::create_directory(copy / path);
    fs::permissions(copy / path, entry.kind == EntryKind::kFile ? fs::perms{0644} : fs::perms{0755});
  }
}

}  // namespace

AgentFolder StageAgentFolder(const fs::path& dir, const std::vector<fs::path>& secrets) {
  if (!fs::is_directory(dir)) Reject("{}: --agent-dir must be a folder", dir.native());
  if (IsWithin(RealPath(CacheDir()).native(), RealPath(dir).native()))
    Reject("{}: it holds Proctor's cache", dir.native());
  AgentFolder folder;
  Tree tree;
  try {
    RefuseSecrets(dir, {}, secrets);
    tree = ListAgentFolder(dir);
    RefuseSecrets(dir, tree, secrets);
    folder.sha256 = HashAgentFolder(dir, tree);
  } catch (const std::system_error& error) {
    Reject("{}: {}", dir.native(), error.what());
  }
  folder.copy = CacheDir() / ("agent-" + folder.sha256.substr(0, kCacheKeyDigits));
  // A copy is checked each time, because nothing flushes its thousands of files to the disk.
  const auto is_whole = [&](const fs::path& copy) {
    return fs::exists(copy) && HashAgentFolder(copy, ListAgentFolder(copy)) == folder.sha256;
  };
  const Fd lock = LockCache();
  if (!is_whole(folder.copy)) {
    const fs::path draft = NewDraft();
    CopyAgentFolder(dir, tree, draft);
    if (!is_whole(draft)) Reject("{}: it changed while it was being copied", dir.native());
    fs::remove_all(folder.copy);
    fs::rename(draft, folder.copy);
  }
  MarkUsed(folder.copy);
  return folder;
}

}  // namespace proctor
