#pragma once

#include <string>
#include <vector>

#include "common/config/node.h"

namespace proctor {

struct ImportedProfile {
  std::string policy;              // Its opening comment repeats the notes.
  std::vector<std::string> notes;  // Where it differs from the profile.
};

// Turns an OCI or Docker seccomp profile into a policy that extends the shipped `base`. The profile is read as for a
// container on x86-64 with no capabilities.
ImportedProfile ImportSeccompProfile(const Node& profile, const std::string& base);

}  // namespace proctor
