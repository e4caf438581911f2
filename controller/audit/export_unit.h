#pragma once

#include <string>
#include <vector>

#include "common/policy/policy.h"

namespace proctor {

struct ExportedUnit {
  std::string text;                   // Its opening comment repeats the two lists.
  std::vector<std::string> missing;   // What the policy has and systemd cannot express.
  std::vector<std::string> stricter;  // Where the unit allows less.
};

// The nearest systemd service to a sandbox of `policy`.
ExportedUnit ExportUnit(const Policy& policy, const std::string& name);

}  // namespace proctor
