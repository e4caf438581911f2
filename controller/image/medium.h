#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "controller/tasks/tree.h"

// An ISO 9660 medium for a guest. It never holds a hidden test or a solution. docs/images.md has its layout.
namespace proctor {

struct MediumRequest {
  std::set<std::string> packages = {};
  const Tree* workspace = nullptr;
  std::filesystem::path agent = {};  // A staged agent folder, which the guest copies to kMediumAgentDir.
  bool bootstrap = false;            // For cloud-init in a stock image.
  bool refresh = false;              // Ask the mirror for newer packages.
};

struct Medium {
  std::filesystem::path iso;
  std::string sha256;
  // For the Greeting of the machine that has it in its drive.
  std::string manifest_sha256;
  MediumFiles files;
};

// The same request and package cache give the same bytes.
Medium WriteMedium(const MediumRequest& request, const std::filesystem::path& out);
// The same, in the cache, for a trial: of the workspace it takes only the files that fit, since the rest can go by the
// channel. Any thread may call it.
Medium EnsureMedium(const MediumRequest& request);

}  // namespace proctor
