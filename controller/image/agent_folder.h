#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace proctor {

inline constexpr int64_t kMaxAgentBytes = int64_t{4} << 30;
inline constexpr int64_t kMaxAgentEntries = 200'000;

// A copy of --agent-dir in the cache, so that what runs is what was hashed, and any user id can read it.
struct AgentFolder {
  std::filesystem::path copy;
  std::string sha256;
};

// Throws an InputError if the folder is over the limits, or if it or a link in it reaches one of `secrets`.
AgentFolder StageAgentFolder(const std::filesystem::path& dir, const std::vector<std::filesystem::path>& secrets);

}  // namespace proctor
