#pragma once

#include <cstdint>
#include <string>
#include <tuple>

namespace proctor {

inline constexpr int64_t kMaxChanges = 200'000;

// One way in which a sandbox's files differ from its image. `volume.changes` sends these as flat records, with each
// folder just before what is in it.
struct FileChange {
  enum class Kind : uint8_t { kFolder, kFile, kExecutable, kLink, kDeleted, kSpecial };

  std::string path;  // Relative to the root.
  Kind kind = Kind::kSpecial;
  bool replaces = false;    // The image has something at this path.
  bool unpacked = false;    // It is dated before the sandbox began, as the files of a package are.
  std::string detail = {};  // A link's target, or a file's SHA-256 if that was asked for.

  auto Fields() { return std::tie(path, kind, replaces, unpacked, detail); }
};

}  // namespace proctor
