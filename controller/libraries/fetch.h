#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/provider.h"

// Libraries and agents come from pip's and npm's registries, through the user's own pip and npm. None of a package's
// code runs on the host.
namespace proctor {

enum class Registry { kPip, kNpm };

struct FetchRequest {
  Registry registry = Registry::kPip;
  std::vector<std::string> pins;
  std::map<std::string, std::string> places;  // By pin: where the user wrote it, for messages.

  // Where the first pin is that `cause` names, or else the first of all.
  const std::string& PlaceOf(const std::string& cause) const;
};

// What a package manager has unpacked.
struct Installed {
  std::set<std::string> packages;      // A pin for each, with all that the request's depend on.
  std::set<std::string> with_scripts;  // The pins of those that have an install script, which was not run.
};

struct Fetched {
  StagedFolder folder;  // It holds site-packages/ or node_modules/.
  Installed installed;

  Json Record() const { return {{"sha256", folder.sha256}, {"packages", installed.packages}}; }
};

// Asks the registry only if the cache has nothing for these pins, and then shows progress on standard error. Throws an
// InputError for a pin that cannot be had. Any thread may call it.
Fetched Fetch(const FetchRequest& request, const Platform& platform);

}  // namespace proctor
