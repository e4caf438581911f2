#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace proctor {

inline constexpr size_t kMaxSecretBytes = 8192;

// Without a BOM or white space around it. Throws an InputError that starts with `origin` and never shows the text.
std::string CleanSecret(std::string_view text, const std::string& origin);

// Refuses a file that others can read or write, unless its folder is known to be private.
std::string ReadSecretFile(const std::filesystem::path& path, bool in_private_folder = false);

// Overwrites and unsets every provider's key variable, so that neither a child nor /proc/PID/environ has one.
void ForgetKeyVariables();

}  // namespace proctor
