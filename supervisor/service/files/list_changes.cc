#include "supervisor/service/files/list_changes.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/text/encoding.h"
#include "common/wire/message.h"
#include "common/wire/protocol.h"
#include "supervisor/service/files/listing.h"

namespace proctor::supervisor::service {
namespace {

class ChangeWalker {
 public:
  ChangeWalker(const ImageFiles& files, const Selection& selection, std::function<Job(const FileChange&)> send)
      : files_(files), selection_(selection), budget_(selection.budget), send_(std::move(send)) {}

  // `prefix` is empty, or ends with a slash.
  Job Folder(std::string prefix, size_t depth) {
    const std::string here = "./" + prefix;
    const Fd upper(Check(OpenAt2(files_.upper.get(), here.c_str(), O_PATH, kStayInside), "open", here));
    for (Listing listing(upper.get()); const char* name = listing.Next();) {
      if (Wanted(prefix + name)) co_await Visit(upper.get(), name, prefix + name, depth);
    }
    // Only the overlay knows of a folder that was deleted and made anew, so it is asked about each of the image's
    // names.
    const Fd lower(OpenAt2(files_.lower.get(), here.c_str(), O_PATH | O_DIRECTORY, kStayInside));
    if (!lower) co_return;
    for (Listing listing(lower.get()); const char* name = listing.Next();) {
      const FileChange deletion{prefix + name, FileChange::Kind::kDeleted, /*replaces=*/true};
      if (!Wanted(deletion.path) || deletion.path.size() > kMaxPathBytes) continue;
      if (!InspectBelow(files_.merged.get(), deletion.path)) co_await Send(deletion);
      if (++steps_ % kStepsInARow == 0) co_await Yield();
    }
  }

 private:
  bool Wanted(const std::string& path) const {
    return !selection_.paths ||
           std::ranges::any_of(*selection_.paths, [&](const std::string& chosen) { return Overlap(path, chosen); });
  }

  Job Send(const FileChange& change) {
    if (--budget_.entries < 0)
      throw RequestError(kLimitCode, fmt::format("more than {} files have changed", selection_.budget.entries));
    co_await send_(change);
    if (++steps_ % kStepsInARow == 0) co_await Yield();
  }

  // What is too deep or too long to be copied counts as special.
  Job Visit(int dir, std::string name, std::string path, size_t depth) {
    using enum FileChange::Kind;
    const struct stat info = InspectBelow(dir, name).value();
    if (IsWhiteout(info)) co_return;
    FileChange change{path, kSpecial, InspectBelow(files_.lower.get(), path).has_value(),
                      info.st_mtim.tv_sec < files_.created};
    const bool fits = depth <= kMaxTreeDepth && path.size() <= kMaxPathBytes;
    if (fits && S_ISDIR(info.st_mode)) change.kind = kFolder;
    if (fits && S_ISREG(info.st_mode)) change.kind = (info.st_mode & 0111) != 0 ? kExecutable : kFile;
    if (fits && S_ISLNK(info.st_mode) && std::cmp_less_equal(info.st_size, kMaxPathBytes)) {
      change.kind = kLink;
      change.detail.resize(static_cast<size_t>(info.st_size));
      Check(::readlinkat(dir, name.c_str(), change.detail.data(), change.detail.size()), "read", path);
    }
    if (fits && S_ISREG(info.st_mode) && selection_.hashes && info.st_size <= budget_.bytes) {
      budget_.bytes -= info.st_size;
      co_await Hash(dir, name, change.detail);
    }
    co_await Send(change);
    if (change.kind == kFolder) co_await Folder(path + "/", depth + 1);
  }

  Job Hash(int dir, std::string name, std::string& hex) {
    const Fd file(Check(OpenAt2(dir, name.c_str(), O_RDONLY | O_NONBLOCK, kStayInside), "open", name));
    Sha256 hash;
    for (std::string chunk; !(chunk = ReadUpTo(file.get(), kChunkBytes)).empty();) {
      hash.Add(chunk);
      if (++steps_ % kStepsInARow == 0) co_await Yield();
    }
    hex = hash.Hex();
  }

  const ImageFiles& files_;
  const Selection& selection_;
  CopyBudget budget_;
  std::function<Job(const FileChange&)> send_;
  size_t steps_ = 0;
};

}  // namespace

Job ListChanges(const ImageFiles& files, const Selection& selection, std::function<Job(const FileChange&)> send) {
  ChangeWalker walker(files, selection, std::move(send));
  co_await walker.Folder("", 1);
}

}  // namespace proctor::supervisor::service
