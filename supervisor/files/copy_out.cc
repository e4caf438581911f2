#include "supervisor/files/copy_out.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"
#include "supervisor/sandbox/syscalls.h"

namespace proctor {
namespace {

constexpr uint64_t kStayInside = kBeneathNoLinks | RESOLVE_NO_XDEV;
constexpr size_t kNamesPerPass = 4096;

// The next names after `after`, in order. A few at a time, so that a folder with millions costs little memory.
std::set<std::string> NextNames(int parent, const std::string& after, size_t count) {
  const int fd = Check(OpenAt2(parent, ".", O_RDONLY | O_DIRECTORY, kStayInside), "open a folder");
  const std::unique_ptr<DIR, int (*)(DIR*)> dir(::fdopendir(fd), ::closedir);
  if (!dir) Check(-1, "list a folder");
  std::set<std::string> names;
  for (errno = 0; const dirent* entry = ::readdir(dir.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || name <= after) continue;
    names.emplace(name);
    if (names.size() > count) names.erase(std::prev(names.end()));
  }
  if (errno != 0) Check(-1, "list a folder");
  return names;
}

class Walker {
 public:
  enum class Pass { kOriginals, kNewFiles, kNewFolders, kAll };

  Walker(CopyBudget budget, const std::vector<std::string>* only, TreeSink& sink,
         const std::function<bool(const std::string&)>& is_original)
      : budget_(budget), only_(only), sink_(sink), is_original_(is_original) {}

  void Folder(int dir, const std::string& prefix, size_t depth, Pass pass) {
    const size_t count = std::max<size_t>(kNamesPerPass / depth, 256);
    for (std::string after; budget_.entries >= 0;) {
      const std::set<std::string> names = NextNames(dir, after, count);
      for (const std::string& name : names) {
        if (budget_.entries >= 0 && Wanted(prefix + name)) Choose(dir, name.c_str(), prefix + name, depth, pass);
      }
      if (names.size() < count) return;
      after = *names.rbegin();
    }
  }

 private:
  bool Wanted(const std::string& path) const {
    return only_ == nullptr || std::ranges::any_of(*only_, [&](const std::string& chosen) {
             return IsWithin(path, chosen) || IsWithin(chosen, path);
           });
  }

  void Drop(const std::string& path, const char* reason) { sink_.Entry(path, EntryKind::kDropped, reason); }

  void Choose(int dir, const char* name, const std::string& path, size_t depth, Pass pass) {
    if (pass == Pass::kAll) return Visit(dir, name, path, depth, pass);
    if (!is_original_(path)) {
      struct stat info {};
      Check(::fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW), "inspect", path);
      if (pass == (S_ISDIR(info.st_mode) ? Pass::kNewFolders : Pass::kNewFiles))
        Visit(dir, name, path, depth, Pass::kAll);
    } else if (pass == Pass::kOriginals) {
      Visit(dir, name, path, depth, pass);
    } else if (const Fd folder{OpenAt2(dir, name, O_PATH | O_DIRECTORY, kStayInside)};
               folder && depth <= kMaxTreeDepth && path.size() <= kMaxPathBytes) {
      Folder(folder.get(), path + "/", depth + 1, pass);
    }
  }

  void Visit(int dir, const char* name, const std::string& path, size_t depth, Pass pass) {
    if (--budget_.entries < 0) return Drop(path, "too many files; this and all later ones are left out");
    if (depth > kMaxTreeDepth) return Drop(path, "nested too deeply");
    if (path.size() > kMaxPathBytes) return Drop(path, "the path is too long");
    struct stat info {};
    Check(::fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW), "inspect", path);
    if (S_ISLNK(info.st_mode)) return Link(dir, name, path);
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) return Drop(path, "a special file");

    const Fd entry(OpenAt2(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, kStayInside));
    if (!entry && errno == EXDEV) return Drop(path, "a mount point");
    Check(::fstat(Check(entry.get(), "open", path), &info), "inspect", path);
    if (S_ISREG(info.st_mode)) return File(entry, info, path);
    sink_.Entry(path, EntryKind::kDirectory, "");
    Folder(entry.get(), path + "/", depth + 1, pass);
  }

  // As text only. The controller decides whether it stays within the workspace.
  void Link(int dir, const char* name, const std::string& path) {
    std::array<char, kMaxPathBytes + 1> target;
    const auto size = static_cast<size_t>(Check(::readlinkat(dir, name, target.data(), target.size()), "read", path));
    if (size > kMaxPathBytes) return Drop(path, "the link's target is too long");
    sink_.Entry(path, EntryKind::kLink, std::string(target.data(), size));
  }

  // Charged by apparent size and per name, so neither holes nor hard links get anything for free.
  void File(const Fd& file, const struct stat& info, const std::string& path) {
    if (info.st_size > budget_.bytes) return Drop(path, "over the size limit");
    budget_.bytes -= info.st_size;
    sink_.Entry(path, (info.st_mode & S_IXUSR) != 0 ? EntryKind::kExecutable : EntryKind::kFile, "");
    for (auto left = static_cast<size_t>(info.st_size); left > 0;) {
      const std::string chunk = ReadUpTo(file.get(), std::min(left, kChunkBytes));
      if (chunk.empty()) Fail("{} changed while it was being copied", path);
      sink_.Data(chunk);
      left -= chunk.size();
    }
  }

  CopyBudget budget_;
  const std::vector<std::string>* only_;
  TreeSink& sink_;
  const std::function<bool(const std::string&)>& is_original_;
};

}  // namespace

void CopyOut(int root, CopyBudget budget, const std::vector<std::string>* only, TreeSink& sink,
             const std::function<bool(const std::string&)>& is_original) {
  using enum Walker::Pass;
  Walker walker(budget, only, sink, is_original);
  if (!is_original) return walker.Folder(root, "", 1, kAll);
  for (const Walker::Pass pass : {kOriginals, kNewFiles, kNewFolders}) walker.Folder(root, "", 1, pass);
}

}  // namespace proctor
