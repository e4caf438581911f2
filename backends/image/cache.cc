#include "backends/image/cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <map>

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// Every rebuild of proctord leaves a layer behind, and every interrupted build a draft.
bool IsLeftover(const fs::directory_entry& item) {
  constexpr auto kDay = std::chrono::hours(24);
  const std::vector<std::string> name = Split(item.path().filename().native(), '-');
  // The user may have chosen a folder with other things in it.
  if (name.size() != 2 || name[1].empty()) return false;
  if (name[0] == "draft") return name[1].find_first_not_of("0123456789") == std::string::npos;
  if (name[1].size() != kCacheKeyDigits || name[1].find_first_not_of("0123456789abcdef") != std::string::npos)
    return false;
  static const std::map<std::string, int> days = {{"agent", 7},     {"deb", 7},      {"disk", 1},
                                                  {"layer", 7},     {"library", 90}, {"medium", 1},
                                                  {"packages", 30}, {"pins", 90},    {"state", 1}};
  std::error_code gone;
  const auto used = item.last_write_time(gone);
  return !gone && days.contains(name[0]) && used < fs::file_time_type::clock::now() - days.at(name[0]) * kDay;
}

void RemoveLeftovers() {
  for (const fs::directory_entry& item : fs::directory_iterator(CacheDir())) {
    std::error_code ignored;
    if (IsLeftover(item)) fs::remove_all(item, ignored);
  }
}

}  // namespace

fs::path CacheDir() {
  for (const auto& [variable, below] :
       {std::pair{"PROCTOR_CACHE", "."}, std::pair{"XDG_CACHE_HOME", "proctor"}, std::pair{"HOME", ".cache/proctor"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return (fs::absolute(value) / below / "").lexically_normal().parent_path();
  }
  Reject("HOME is not set; set PROCTOR_CACHE to a folder for guest images");
}

Fd LockCache() {
  fs::create_directories(CacheDir());
  Fd lock = Open(CacheDir() / "lock", O_RDWR | O_CREAT, 0600);
  for (bool told = false; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; told = true) {
    if (errno != EWOULDBLOCK) Check(-1, "lock", CacheDir().native());
    if (!told) fmt::print(stderr, "proctor: waiting for another image build or download\n");
    WaitFor({}, 200);
  }
  return lock;
}

fs::path NewDraft() {
  // Named by pid, because the script of a killed build may still be clearing its own away.
  fs::path draft = CacheDir() / fmt::format("draft-{}", ::getpid());
  RemoveLeftovers();
  fs::create_directory(draft);
  return draft;
}

void CommitDraft(const fs::path& draft, const fs::path& entry) {
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(draft)) {
    if (!item.is_symlink()) Check(::fsync(Open(item, O_RDONLY).get()), "flush", item.path().native());
  }
  fs::remove_all(entry);
  fs::rename(draft, entry);
}

void MarkUsed(const fs::path& entry) {
  std::error_code read_only_cache;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), read_only_cache);
}

}  // namespace proctor
