#pragma once

#include <filesystem>
#include <string_view>

#include "common/base/fd.h"

// Writes that a crash or a full disk leaves whole or absent.
namespace proctor {

inline constexpr std::string_view kDraftPrefix = ".partial-";

// A new name beside `path`, to build it under.
std::filesystem::path DraftFor(const std::filesystem::path& path);

void Flush(const std::filesystem::path& path);
void ReplaceFile(const std::filesystem::path& path, std::string_view bytes);
// False, with nothing changed, if `path` exists.
bool CreateFile(const std::filesystem::path& path, std::string_view bytes, mode_t mode);
// Afterwards `draft` is what `dir` was.
void SwapFolders(const std::filesystem::path& draft, const std::filesystem::path& dir);

// Opens a regular file, and follows no link to it. Throws a std::runtime_error with the cause alone.
Fd OpenRegular(const std::filesystem::path& path);
std::string ReadRegular(const std::filesystem::path& path, size_t limit);

}  // namespace proctor
