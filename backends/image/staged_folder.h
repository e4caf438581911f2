#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/host/tree.h"

// Folders that sandboxes get read-only: agents, and tasks' libraries. Each lies in the cache under its hash, so that
// what runs is what was hashed, and any user id can read it.
namespace proctor {

inline constexpr int64_t kMaxStagedBytes = int64_t{4} << 30;
inline constexpr int64_t kMaxStagedEntries = 200'000;

struct StagedFolder {
  std::filesystem::path copy;
  std::string sha256;
};

// Of StagedFolder::copy. No two have the same file name.
using StagedFolders = std::set<std::filesystem::path>;

// Files are left empty: they need not fit in memory. Throws an InputError if the folder is over the limits.
Tree ListStagedFolder(const std::filesystem::path& dir);

// Copies a folder of the user's, which `flag` named. Throws an InputError if it is over the limits, or if it or a link
// in it reaches one of `secrets`.
StagedFolder StageAgentFolder(const std::filesystem::path& dir, const char* flag,
                              const std::vector<std::filesystem::path>& secrets);

// Moves a folder from a draft to its place. The caller holds the cache's lock.
StagedFolder StageFetchedFolder(const std::filesystem::path& dir);
// What that returned once, if it is still there and whole.
std::optional<StagedFolder> FindFetchedFolder(const std::string& sha256);

}  // namespace proctor
