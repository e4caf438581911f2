#include "supervisor/service/files/copy_out.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/syscalls.h"
#include "common/text/encoding.h"
#include "common/wire/message.h"
#include "supervisor/service/files/listing.h"

namespace proctor::supervisor::service {
namespace {

constexpr size_t kNamesPerPass = 4096;

// The next names after `after`, in order. A few at a time, so that a folder with millions costs little memory.
std::set<std::string> NextNames(int parent, const std::string& after, size_t count) {
  std::set<std::string> names;
  for (Listing listing(parent); const char* name = listing.Next();) {
    if (name > after) names.emplace(name);
    if (names.size() > count) names.erase(std::prev(names.end()));
  }
  return names;
}

struct stat Inspect(int dir, const char* name, const std::string& path) {
  struct stat info {};
  Check(::fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH), "inspect", path);
  return info;
}

class Walker {
 public:
  enum class Pass { kOriginals, kNewFiles, kNewFolders, kAll };

  Walker(const Selection& selection, TreeSink& sink, std::function<bool()> sink_has_room)
      : selection_(selection), budget_(selection.budget), sink_(sink), sink_has_room_(std::move(sink_has_room)) {}

  Job Folder(int dir, std::string prefix, size_t depth, Pass pass) {
    const size_t count = std::max<size_t>(kNamesPerPass / depth, 256);
    for (std::string after; budget_.entries >= 0;) {
      const std::set<std::string> names = NextNames(dir, after, count);
      for (const std::string& name : names) {
        co_await Pace();
        const std::string path = prefix + name;
        if (budget_.entries >= 0 && Wanted(path)) co_await Choose(dir, name.c_str(), path, depth, pass);
      }
      if (names.size() < count) co_return;
      after = *names.rbegin();
    }
  }

 private:
  Job Pace() {
    if (++steps_ % kStepsInARow == 0) co_await Yield();
    if (sink_has_room_ && !sink_has_room_()) co_await Until(sink_has_room_);
  }

  bool Wanted(const std::string& path) const {
    return !selection_.paths ||
           std::ranges::any_of(*selection_.paths, [&](const std::string& chosen) { return Overlap(path, chosen); });
  }

  void Drop(const std::string& path, const char* reason) { sink_.Entry(path, EntryKind::kDropped, reason); }

  Job Choose(int dir, const char* name, const std::string& path, size_t depth, Pass pass) {
    if (pass != Pass::kAll && !selection_.originals->contains(path)) {
      const Pass own = S_ISDIR(Inspect(dir, name, path).st_mode) ? Pass::kNewFolders : Pass::kNewFiles;
      if (pass == own) co_await Visit(dir, name, path, depth, Pass::kAll);
    } else if (pass == Pass::kAll || pass == Pass::kOriginals) {
      co_await Visit(dir, name, path, depth, pass);
    } else if (depth <= kMaxTreeDepth && path.size() <= kMaxPathBytes) {
      const Fd folder(OpenAt2(dir, name, O_PATH | O_DIRECTORY, kStayInside));
      if (folder) co_await Folder(folder.get(), path + "/", depth + 1, pass);
    }
  }

  Job Visit(int dir, const char* name, const std::string& path, size_t depth, Pass pass) {
    if (--budget_.entries < 0) co_return Drop(path, "too many files; this and all later ones are left out");
    if (depth > kMaxTreeDepth) co_return Drop(path, "nested too deeply");
    if (path.size() > kMaxPathBytes) co_return Drop(path, "the path is too long");
    struct stat info = Inspect(dir, name, path);
    if (S_ISLNK(info.st_mode)) co_return Link(dir, name, path);
    if (IsWhiteout(info)) co_return Drop(path, "deleted from the image");
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) co_return Drop(path, "a special file");

    const Fd entry(OpenAt2(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, kStayInside));
    if (!entry && errno == EXDEV) co_return Drop(path, "a mount point");
    info = Inspect(Check(entry.get(), "open", path), "", path);
    if (S_ISREG(info.st_mode)) {
      co_await File(entry, info, path);
    } else {
      sink_.Entry(path, EntryKind::kDirectory, "");
      co_await Folder(entry.get(), path + "/", depth + 1, pass);
    }
  }

  // As text only. The controller decides whether it stays within the workspace.
  void Link(int dir, const char* name, const std::string& path) {
    std::array<char, kMaxPathBytes + 1> target;
    const auto size = static_cast<size_t>(Check(::readlinkat(dir, name, target.data(), target.size()), "read", path));
    if (size > kMaxPathBytes) return Drop(path, "the link's target is too long");
    sink_.Entry(path, EntryKind::kLink, std::string(target.data(), size));
  }

  // Charged by apparent size and per name, so neither holes nor hard links get anything for free.
  Job File(const Fd& file, const struct stat& info, const std::string& path) {
    if (info.st_size > budget_.bytes) co_return Drop(path, "over the size limit");
    budget_.bytes -= info.st_size;
    sink_.Entry(path, (info.st_mode & S_IXUSR) != 0 ? EntryKind::kExecutable : EntryKind::kFile, "");
    std::optional<Sha256> hash;
    if (selection_.hashes) hash.emplace();
    for (auto left = static_cast<size_t>(info.st_size); left > 0;) {
      const std::string_view chunk =
          ReadSome(file.get(), std::span(buffer_).first(std::min(left, kChunkBytes))).value_or("");
      if (chunk.empty()) Fail("{} changed while it was being copied", path);
      hash ? hash->Add(chunk) : sink_.Data(chunk);
      left -= chunk.size();
      co_await Pace();
    }
    if (hash) sink_.Data(hash->Hex());
  }

  const Selection& selection_;
  CopyBudget budget_;
  TreeSink& sink_;
  std::function<bool()> sink_has_room_;
  size_t steps_ = 0;
  std::array<char, kChunkBytes> buffer_;
};

Job ChangeOwnerBelow(int dir, uid_t owner, size_t depth, size_t& steps) {
  Listing listing(dir);
  while (const char* name = listing.Next()) {
    Check(::fchownat(dir, name, owner, owner, AT_SYMLINK_NOFOLLOW), "set the owner of", name);
    const Fd folder(depth < kMaxTreeDepth ? OpenAt2(dir, name, O_PATH | O_DIRECTORY, kStayInside) : -1);
    if (folder) co_await ChangeOwnerBelow(folder.get(), owner, depth + 1, steps);
    if (++steps % kStepsInARow == 0) co_await Yield();
  }
}

}  // namespace

Job CopyOut(int root, const Selection& selection, TreeSink& sink, std::function<bool()> sink_has_room) {
  using enum Walker::Pass;
  Walker walker(selection, sink, std::move(sink_has_room));
  if (selection.originals == nullptr) {
    co_await walker.Folder(root, "", 1, kAll);
    co_return;
  }
  co_await walker.Folder(root, "", 1, kOriginals);
  co_await walker.Folder(root, "", 1, kNewFiles);
  co_await walker.Folder(root, "", 1, kNewFolders);
}

Job ChangeOwner(int root, uid_t owner) {
  Check(::fchownat(root, "", owner, owner, AT_EMPTY_PATH), "set the owner of a volume");
  size_t steps = 0;
  co_await ChangeOwnerBelow(root, owner, 1, steps);
}

}  // namespace proctor::supervisor::service
