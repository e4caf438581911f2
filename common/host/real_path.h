#pragma once

#include <filesystem>

namespace proctor {

// Absolute, with links resolved as far as the path exists, and with no trailing slash.
inline std::filesystem::path RealPath(const std::filesystem::path& path) {
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "").parent_path();
}

}  // namespace proctor
