#include "backends/image/image.h"

#include <pwd.h>

#include "backends/image/file_hash.h"
#include "backends/image/recipe.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/process.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

fs::path BaseDir(const std::set<std::string>& packages) {
  std::vector<fs::path> inputs;
  for (const char* name : {"make-base", "finish-base", "make-root-disk", "stage-services", "packages.txt",
                           "proctord.service", "proctor-ready.service"}) {
    inputs.push_back(RecipeDir() / name);
  }
  // A package that the default image has anyway does not make another image.
  fs::path standard = CacheEntry("base", inputs);
  if (PackagesMissingFrom(standard, packages).empty()) return standard;
  return CacheEntry("base", inputs, Join({packages.begin(), packages.end()}, " "));
}

bool HasSubordinateIds() {
  const passwd* user = ::getpwuid(::geteuid());
  if (user == nullptr || !fs::exists("/etc/subuid")) return false;
  const std::string ranges = "\n" + ReadSmallFile("/etc/subuid");
  return ranges.find(fmt::format("\n{}:", user->pw_name)) != std::string::npos ||
         ranges.find(fmt::format("\n{}:", user->pw_uid)) != std::string::npos;
}

}  // namespace

std::set<std::string> PackagesMissingFrom(const fs::path& base, std::set<std::string> packages) {
  if (packages.empty() || !fs::exists(base)) return packages;
  for (const std::string& line : Split(ReadSmallFile(base / "packages.tsv"), '\n')) {
    packages.erase(line.substr(0, line.find('\t')));
  }
  return packages;
}

bool HaveBase(const std::set<std::string>& packages) { return fs::exists(BaseDir(packages)); }

Image EnsureImage(const ImageRequest& request) {
  std::string folder_names;
  for (const fs::path& folder : request.folders) folder_names += folder.filename();
  Image image{BaseDir(request.packages), CacheEntry("layer", LayerInputs(request.programs), folder_names)};
  if (request.refresh || !fs::exists(image.base)) {
    if (const auto obstacles = BootstrapObstacles(); !obstacles.empty()) Fail("{}", Join(obstacles, "; "));
    EnsureEntry(image.base, "make-base", {request.packages.begin(), request.packages.end()}, request.refresh,
                "building the Debian 13 guest image, once, in " + CacheDir().native());
  }
  std::vector<std::string> arguments = {InstallPrefix()};
  arguments.insert(arguments.end(), request.folders.begin(), request.folders.end());
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), request.programs.begin(), request.programs.end());
  EnsureEntry(image.layer, "make-layer", arguments);
  return image;
}

fs::path EnsureDisk(ImageRequest request) {
  for (const auto& [program, package] : {std::pair{"qemu-img", "qemu-utils"}, std::pair{"sfdisk", "fdisk"}}) {
    if (!FindProgram(program)) Fail("{} is missing: install the package {}", program, package);
  }
  for (const fs::path& command : GuestCommands()) request.programs.push_back(command);
  const Image image = EnsureImage(request);
  const fs::path entry = CacheEntry("disk", {}, HashOfFile(image.base / "root.ext4") + image.layer.filename().native());
  EnsureEntry(entry, "make-disk", {image.base, image.layer});
  return entry / "guest.qcow2";
}

std::vector<std::string> MissingPrograms(const std::vector<NeededProgram>& needed) {
  std::vector<std::string> obstacles;
  for (const auto& [program, package] : needed) {
    if (!FindProgram(program))
      obstacles.push_back(fmt::format("{} is missing: install the package {}", program, package));
  }
  return obstacles;
}

std::vector<std::string> BootstrapObstacles() {
  std::vector<std::string> obstacles = MissingPrograms({{"mmdebstrap", "mmdebstrap"},
                                                        {"newuidmap", "uidmap"},
                                                        {"fakeroot", "fakeroot"},
                                                        {"mke2fs", "e2fsprogs"},
                                                        {"patchelf", "patchelf"}});
  if (!fs::exists("/usr/share/keyrings/debian-archive-keyring.gpg")) {
    obstacles.emplace_back("Debian's signing keys are missing: install the package debian-archive-keyring");
  }
  if (const std::string problem = SubordinateIdProblem(); !problem.empty()) obstacles.push_back(problem);
  return obstacles;
}

std::string SubordinateIdProblem() {
  if (::geteuid() == 0 || HasSubordinateIds()) return "";
  return "you have no subordinate user ids: have root run `usermod --add-subuids FIRST-LAST --add-subgids FIRST-LAST "
         "USER` with 65536 unused ids";
}

}  // namespace proctor
