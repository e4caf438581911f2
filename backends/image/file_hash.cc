#include "backends/image/file_hash.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "backends/image/cache.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr off_t kWorthANoteBytes = off_t{16} << 20;

// No user can set a file's change time, so it shows any write.
std::string Identity(const struct stat& info) {
#ifdef __APPLE__
  const timespec changed = info.st_ctimespec;
#else
  const timespec changed = info.st_ctim;
#endif
  return fmt::format("{}-{}-{}-{}.{}-", info.st_dev, info.st_ino, info.st_size, changed.tv_sec, changed.tv_nsec);
}

// The note is a link's target, because that is written whole or not at all.
std::string HashWithNote(const fs::path& path, const Fd& file, const std::string& identity) {
  const fs::path note = path.parent_path() / fmt::format(".{}.sha256", path.filename().native());
  std::error_code only_slower;
  const std::string noted = fs::read_symlink(note, only_slower);
  if (noted.starts_with(identity) && noted.size() == identity.size() + 64) return noted.substr(identity.size());
  std::string hash = Sha256HexOfFile(file.get());
  fs::remove(note, only_slower);
  fs::create_symlink(identity + hash, note, only_slower);
  return hash;
}

}  // namespace

std::string HashOfFile(const fs::path& path) {
  static std::mutex mutex;
  static std::map<std::string, std::string> known;
  const std::scoped_lock lock(mutex);
  struct stat info {};
  if (::stat(path.c_str(), &info) != 0) return "";
  if (const auto found = known.find(Identity(info)); found != known.end()) return found->second;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &info) != 0) return "";
  const bool noted = info.st_size >= kWorthANoteBytes && IsWithin(path.native(), CacheDir().native());
  return known[Identity(info)] = noted ? HashWithNote(path, file, Identity(info)) : Sha256HexOfFile(file.get());
}

}  // namespace proctor
