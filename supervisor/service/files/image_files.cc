#include "supervisor/service/files/image_files.h"

#include <array>

#include "common/base/strings.h"
#include "common/wire/message.h"
#include "common/wire/protocol.h"
#include "common/wire/tree_stream.h"
#include "supervisor/root/requests.h"
#include "supervisor/service/files/listing.h"

namespace proctor::supervisor::service {
namespace {

constexpr uint64_t kAsInTheSandbox = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS;
constexpr size_t kMaxReadBytes = size_t{4} << 20;

std::pair<std::string, std::string> SplitOffName(const std::string& path) {
  const size_t name_at = path.rfind('/') + 1;
  return {path.substr(0, name_at), path.substr(name_at)};
}

Job RemoveAll(int dir, std::string name, size_t depth) {
  if (::unlinkat(dir, name.c_str(), 0) == 0 || errno == ENOENT) co_return;
  if (errno != EISDIR) Check(-1, "remove", name);
  if (depth > kMaxTreeDepth) throw RequestError(kLimitCode, "a folder is nested too deeply to be removed");
  const Fd folder(Check(OpenAt2(dir, name.c_str(), O_PATH | O_DIRECTORY, kStayInside), "open", name));
  size_t steps = 0;
  for (Listing listing(folder.get()); const char* entry = listing.Next();) {
    co_await RemoveAll(folder.get(), entry, depth + 1);
    if (++steps % kStepsInARow == 0) co_await Yield();
  }
  Check(::unlinkat(dir, name.c_str(), AT_REMOVEDIR), "remove", name);
}

// Holes stay holes, so that what fitted one volume fits the other.
Job CopyContents(int layer, std::string path, off_t size, Fd& copy) {
  const Fd original(Check(OpenAt2(layer, path.c_str(), O_RDONLY | O_NONBLOCK, kStayInside), "open", path));
  Check(::ftruncate(copy.get(), size), "write", path);
  size_t steps = 0;
  for (off_t at = 0; at < size;) {
    at = ::lseek(original.get(), at, SEEK_DATA);
    if (at < 0 && errno == ENXIO) break;
    const off_t hole = at < 0 ? -1 : ::lseek(original.get(), at, SEEK_HOLE);
    if (hole < 0 || ::lseek(original.get(), at, SEEK_SET) < 0 || ::lseek(copy.get(), at, SEEK_SET) < 0)
      Check(-1, "copy", path);
    while (at < hole) {
      const std::string chunk = ReadUpTo(original.get(), std::min(kChunkBytes, static_cast<size_t>(hole - at)));
      if (chunk.empty()) co_return;
      WriteAll(copy.get(), chunk, path);
      at += std::ssize(chunk);
      if (++steps % kStepsInARow == 0) co_await Yield();
    }
  }
}

// Only a member of a folder's group may make it set-group-id, while a change of owner clears that bit of a file.
void SetOwnerAndMode(const Fd& entry, const struct stat& wanted, const std::string& path) {
  const bool is_folder = S_ISDIR(wanted.st_mode);
  const uid_t own = ::getuid();
  Check(::fchownat(entry.get(), "", wanted.st_uid, is_folder ? own : wanted.st_gid, AT_EMPTY_PATH), "hand over", path);
  Check(::fchmod(entry.get(), wanted.st_mode & 07777), "set the mode of", path);
  if (is_folder) Check(::fchownat(entry.get(), "", wanted.st_uid, wanted.st_gid, AT_EMPTY_PATH), "hand over", path);
  const std::array<timespec, 2> times = {wanted.st_atim, wanted.st_mtim};
  Check(::futimens(entry.get(), times.data()), "set the times of", path);
}

}  // namespace

std::optional<struct stat> InspectBelow(int root, const std::string& path) {
  const Fd entry(OpenAt2(root, path.c_str(), O_PATH | O_NOFOLLOW, kStayInside));
  if (!entry && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
  struct stat info {};
  Check(::fstat(Check(entry.get(), "open", path), &info), "inspect", path);
  return info;
}

Fd ImageFiles::MakeFolder(const std::string& path) const {
  Fd folder = Duplicate(merged.get());
  std::string walked;
  for (const std::string& name : Split(path, '/')) {
    if (name.empty()) continue;
    walked += "/" + name;
    Fd next(OpenAt2(merged.get(), walked.c_str(), O_PATH | O_DIRECTORY, kAsInTheSandbox));
    if (!next) {
      if (::unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT) Check(-1, "replace", walked);
      Check(::mkdirat(folder.get(), name.c_str(), 0755), "create", walked);
      next = Fd(Check(OpenAt2(folder.get(), name.c_str(), O_PATH | O_DIRECTORY, kStayInside), "open", walked));
      Check(::fchownat(next.get(), "", first_id, first_id, AT_EMPTY_PATH), "hand over", walked);
    }
    folder = std::move(next);
  }
  return folder;
}

Job ImageFiles::MakeFreshFolder(std::string path) const {
  const Fd parent = MakeFolder(SplitOffName(path).first);
  co_await RemoveAll(parent.get(), SplitOffName(path).second, 1);
  const Fd folder(Check(OpenAt2(MakeFolder(path).get(), ".", O_RDONLY | O_DIRECTORY, kStayInside), "open", path));
  Check(::fchmod(folder.get(), 0777), "set the mode of", path);
}

void ImageFiles::Write(const std::string& path, std::string_view text) const {
  const auto [parent, name] = SplitOffName(path);
  const Fd folder = MakeFolder(parent);
  if (::unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT) Check(-1, "replace", path);
  const Fd file(
      Check(OpenAt2(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL, kStayInside, 0644), "create", path));
  WriteAll(file.get(), text, path);
  Check(::fchownat(file.get(), "", first_id, first_id, AT_EMPTY_PATH), "hand over", path);
}

std::string ImageFiles::Read(const std::string& path) const {
  for (const Fd* layer : {&upper, &lower}) {
    const Fd file(OpenAt2(layer->get(), path.c_str() + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY, kStayInside));
    struct stat info {};
    if (file && ::fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)) return ReadUpTo(file.get(), kMaxReadBytes);
  }
  return "";
}

Job ImageFiles::Copy(const ImageFiles& source, const Fd& layer, std::string path, FirstNames& first_names) const {
  const std::string name = SplitOffName(path).second;
  const std::string parent = "./" + SplitOffName(path).first;
  std::optional<struct stat> wanted = InspectBelow(layer.get(), path);
  const std::optional<struct stat> present = InspectBelow(merged.get(), path);
  const mode_t type = wanted ? wanted->st_mode & S_IFMT : 0;
  const bool is_copied = type == S_IFDIR || type == S_IFREG || type == S_IFLNK;
  if (!is_copied && !present) co_return;
  const Fd dir(Check(OpenAt2(merged.get(), parent.c_str(), O_PATH, kStayInside), "open the folder of", path));
  const bool stays = type == S_IFDIR && present && S_ISDIR(present->st_mode);
  if (!stays) co_await RemoveAll(dir.get(), name, 1);
  if (!is_copied) co_return;
  struct stat& info = wanted.value();
  for (uid_t* id : {&info.st_uid, &info.st_gid}) *id = first_id + (*id - source.first_id) % kIdsOfAnImage;
  if (type == S_IFLNK) {
    std::array<char, PATH_MAX + 1> target{};
    const Fd link(Check(OpenAt2(layer.get(), path.c_str(), O_PATH | O_NOFOLLOW, kStayInside), "open", path));
    Check(::readlinkat(link.get(), "", target.data(), PATH_MAX), "read", path);
    Check(::symlinkat(target.data(), dir.get(), name.c_str()), "create", path);
    Check(::fchownat(dir.get(), name.c_str(), info.st_uid, info.st_gid, AT_SYMLINK_NOFOLLOW), "hand over", path);
    co_return;
  }
  if (type == S_IFREG && info.st_nlink > 1 && first_names.try_emplace(info.st_ino, path).first->second != path) {
    const auto [folder, first] = SplitOffName("./" + first_names.at(info.st_ino));
    const Fd from(Check(OpenAt2(merged.get(), folder.c_str(), O_PATH, kStayInside), "open", folder));
    Check(::linkat(from.get(), first.c_str(), dir.get(), name.c_str(), 0), "create", path);
    co_return;
  }
  if (type == S_IFDIR && !stays) Check(::mkdirat(dir.get(), name.c_str(), 0700), "create", path);
  const int flags = type == S_IFDIR ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
  Fd copy(Check(OpenAt2(dir.get(), name.c_str(), flags, kStayInside, type == S_IFDIR ? 0 : 0600), "create", path));
  if (type == S_IFREG) co_await CopyContents(layer.get(), path, info.st_size, copy);
  SetOwnerAndMode(copy, info, path);
}

}  // namespace proctor::supervisor::service
