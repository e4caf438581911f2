#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace proctor {

// Writes a task for each row, or for those with these ids, and returns their number.
size_t ImportSweBench(const std::filesystem::path& file, const std::filesystem::path& out,
                      const std::set<std::string>& only);

}  // namespace proctor
