#include "common/host/durable.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>
#include <cstring>

#include "common/base/error.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

class DraftFile {
 public:
  DraftFile(const fs::path& target, std::string_view bytes, mode_t mode) : DraftFile(target) {
    ::unlink(path.c_str());
    const Fd file(
        Check(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), "create", target.native()));
    WriteAll(file.get(), bytes, target.native());
    Check(::fsync(file.get()), "flush", target.native());
  }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile() { ::unlink(path.c_str()); }

  fs::path path;

 private:
  // The other constructor delegates, so the destructor runs if it throws.
  explicit DraftFile(const fs::path& target) : path(DraftFor(target)) {}
};

}  // namespace

fs::path DraftFor(const fs::path& path) {
  static std::atomic<uint64_t> count = 0;
  return path.parent_path() / fmt::format("{}{}-{}", kDraftPrefix, ::getpid(), ++count);
}

void Flush(const fs::path& path) {
  Check(::fsync(Open(path.empty() ? "." : path, O_RDONLY).get()), "flush", path.native());
}

void ReplaceFile(const fs::path& path, std::string_view bytes) {
  Check(::rename(DraftFile(path, bytes, 0666).path.c_str(), path.c_str()), "replace", path.native());
  Flush(path.parent_path());
}

bool CreateFile(const fs::path& path, std::string_view bytes, mode_t mode) {
  const DraftFile draft(path, bytes, mode);
  const int result = ::link(draft.path.c_str(), path.c_str());
  if (result != 0 && errno == EEXIST) return false;
  Check(result, "create", path.native());
  Flush(path.parent_path());
  return true;
}

void SwapFolders(const fs::path& draft, const fs::path& dir) {
#ifdef __linux__
  if (::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, dir.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL) Check(-1, "replace", dir.native());
#endif
  // As on NFS. For a moment the folder is absent, with both its versions beside it.
  const fs::path old = draft.native() + "-old";
  fs::rename(dir, old);
  fs::rename(draft, dir);
  fs::rename(old, draft);
}

Fd OpenRegular(const fs::path& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno != ELOOP) Fail("{}", errno == ENOENT || errno == ENOTDIR ? "it is missing" : std::strerror(errno));
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) Fail("it is not a regular file");
  return file;
}

std::string ReadRegular(const fs::path& path, size_t limit) {
  std::string bytes = ReadUpTo(OpenRegular(path).get(), limit + 1);
  if (bytes.size() > limit) Fail("it is larger than {} bytes", limit);
  return bytes;
}

}  // namespace proctor
