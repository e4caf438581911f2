#pragma once

#include "controller/containers/hosts.h"

// A SWE-bench submission is a patch. git makes and applies it, always in a sandbox.
namespace proctor::containers {

struct Patch {
  std::string text = {};
  std::set<std::string> paths = {};  // Relative to the root, with the folders that lead to them.
  std::vector<Dropped> dropped = {};
  std::string problem = {};  // Why there is none.
};

// Of the `changed` paths in the agent's volume. Neither its git nor its history has a part in that. Adds the outcome
// of a sandbox.
Patch TakePatch(Driver& driver, Hosts& hosts, const Host& host, const Words& changed, std::vector<Outcome>& outcomes);

// The command that applies this file.
Words ApplyPatch(const std::string& file);

}  // namespace proctor::containers
