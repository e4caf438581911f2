#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/text/json.h"

// A task's container images, each packed into one EROFS file that a sandbox has for its root.
namespace proctor {

inline constexpr size_t kMaxRootImages = 8;  // Of one task. A VM has as many disks for them.

struct ImageSource {
  std::string reference = {};  // To pull.
  // To build. With both, the Dockerfile is built only if stand-ins are given, and none is for `reference`.
  std::filesystem::path dockerfile = {};
  std::filesystem::path context = {};
  std::map<std::string, std::string> arguments = {};
  std::string target = {};
  double timeout_sec = 3600;
};

// What to take in the place of every image whose name matches the pattern.
struct StandIn {
  std::string pattern;
  std::string reference;

  bool operator==(const StandIn&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StandIn, pattern, reference)

struct RootImage {
  std::string sha256;
  std::string name;                              // What was pulled, or "Dockerfile".
  std::map<std::string, std::string> stand_ins;  // By the name that each replaced.
  Json config;                                   // Docker's: Env, User, WorkingDir, Entrypoint, Cmd and Healthcheck.
  std::set<std::string> modules;                 // Of its Pythons.

  std::filesystem::path File() const;
  std::map<std::string, std::string> Variables() const;
  std::string Text(const char* key) const;
  std::vector<std::string> Words(const char* key) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RootImage, sha256, name, stand_ins, config, modules)

std::filesystem::path RootImagesDir();
// Whether its file is there, and is the one that we packed.
bool IsWhole(const RootImage& image);

// Pulls or builds it, with progress on standard error, unless the cache has it. If that fails, this throws the step and
// the end of its output, and keeps nothing.
RootImage EnsureRootImage(const ImageSource& source, const std::vector<StandIn>& stand_ins, bool refresh);
// Removes what builds keep for later ones. The caller holds the cache's lock.
void ForgetBaseImages();

// What stands in the way of a build on this host, each with its remedy.
std::vector<std::string> ImageBuildObstacles();

}  // namespace proctor
