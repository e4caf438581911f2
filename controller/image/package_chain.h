#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace proctor {

// The folder in the cache with these Debian packages, all that they depend on, and the indexes that vouch for them.
std::filesystem::path EnsurePackages(const std::set<std::string>& packages, bool refresh);

// Follows the chain from Debian's keys through each InRelease and Packages to each .deb. Returns the SHA-256 of the
// files that a guest needs to do the same, by their paths in `dir`. Throws with the name of the first that is wrong.
std::map<std::string, std::string> VerifyPackages(const std::filesystem::path& dir);

}  // namespace proctor
