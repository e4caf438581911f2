#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The scripts in packaging/guest, and the entries of the cache that they make.
namespace proctor {

std::filesystem::path RecipeDir();

// Named by a hash of the files and folders in `inputs`, and of `settings`.
std::filesystem::path CacheEntry(std::string_view kind, const std::vector<std::filesystem::path>& inputs,
                                 std::string settings = "");

// Unless `entry` is there and need not be made `anew`, runs `script` on a draft, which becomes `entry` only if all goes
// well. `announcement` goes to standard error first.
void EnsureEntry(const std::filesystem::path& entry, const char* script, const std::vector<std::string>& arguments,
                 bool anew = false, const std::string& announcement = "");

// All that goes into the guest's /opt/proctor, with these further programs.
std::vector<std::filesystem::path> LayerInputs(std::vector<std::filesystem::path> programs);
// Those for people who log in, or keep their own driver.
std::vector<std::filesystem::path> GuestCommands();

}  // namespace proctor
