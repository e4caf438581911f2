#pragma once

#include <filesystem>
#include <string>

namespace proctor {

// Its SHA-256, or nothing if it cannot be opened. A file is read again only when its inode, size or change time
// differs. The hashes of images are remembered in the cache.
std::string HashOfFile(const std::filesystem::path& path);

}  // namespace proctor
