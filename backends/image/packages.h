#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace proctor {

// The folder in the cache with these Debian packages, all that they depend on, and the indexes that vouch for them.
std::filesystem::path EnsurePackages(const std::set<std::string>& packages, bool refresh);

// Checks that its files are still those that apt verified when it downloaded them, and returns their SHA-256 by their
// paths in `dir`. Throws with the name of the first that is wrong.
std::map<std::string, std::string> VerifyPackages(const std::filesystem::path& dir);

}  // namespace proctor
