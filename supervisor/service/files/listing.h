#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <memory>

#include "common/base/error.h"
#include "common/base/syscalls.h"

// What every walk of a sandbox's files needs.
namespace proctor::supervisor::service {

inline constexpr uint64_t kStayInside = kBeneathNoLinks | RESOLVE_NO_XDEV;
inline constexpr size_t kStepsInARow = 64;  // Each an entry or a chunk. Then the other jobs get their turn.

// How an overlay notes a deletion.
inline bool IsWhiteout(const struct stat& info) { return S_ISCHR(info.st_mode) && info.st_rdev == 0; }

class Listing {
 public:
  explicit Listing(int parent)
      : dir_(::fdopendir(Check(OpenAt2(parent, ".", O_RDONLY | O_DIRECTORY, kStayInside), "open a folder")),
             ::closedir) {
    if (!dir_) Check(-1, "list a folder");
  }

  // Null at its end.
  const char* Next() {
    for (errno = 0; const dirent* entry = ::readdir(dir_.get());) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") return entry->d_name;
    }
    if (errno != 0) Check(-1, "list a folder");
    return nullptr;
  }

 private:
  std::unique_ptr<DIR, int (*)(DIR*)> dir_;
};

}  // namespace proctor::supervisor::service
