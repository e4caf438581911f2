#pragma once

#include <filesystem>

namespace proctor {

std::filesystem::path HomeFolder();

// Proctor's own, below the XDG base directories.
std::filesystem::path ConfigFolder();
std::filesystem::path StateFolder();

}  // namespace proctor
