#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "backends/image/cache.h"
#include "backends/image/staged_folder.h"

// The guest image is two folders in the cache, each named by a hash of what it is made from: a Debian base, and a
// small layer with Proctor's own programs. The scripts in packaging/guest do the making.
namespace proctor {

inline constexpr const char* kGuestFoldersDir = "/opt/proctor/folders";

struct ImageRequest {
  std::set<std::string> packages = {};               // Beyond the default ones.
  std::vector<std::filesystem::path> programs = {};  // Further programs for the guest's /opt/proctor/bin.
  StagedFolders folders = {};                        // For kGuestFoldersDir.
  bool refresh = false;                              // Bootstrap again, for Debian's updates.
};

struct Image {
  std::filesystem::path base;
  std::filesystem::path layer;

  bool operator==(const Image&) const = default;
};

// Builds whatever is missing, with progress on standard error.
Image EnsureImage(const ImageRequest& request);
// The same as one qcow2 file with a boot loader, in the cache. Beside it is its packages.tsv.
std::filesystem::path EnsureDisk(ImageRequest request);
bool HaveBase(const std::set<std::string>& packages);
std::set<std::string> PackagesMissingFrom(const std::filesystem::path& base, std::set<std::string> packages);

// What stands in the way of a bootstrap on this host, each with its remedy.
std::vector<std::string> BootstrapObstacles();
// One of them, or nothing.
std::string SubordinateIdProblem();

struct NeededProgram {
  const char* name;
  const char* package;
};
// An obstacle for each that is not installed.
std::vector<std::string> MissingPrograms(const std::vector<NeededProgram>& needed);

}  // namespace proctor
