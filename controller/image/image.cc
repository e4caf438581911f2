#include "controller/image/image.h"

#include <pwd.h>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/image/file_hash.h"
#include "controller/image/recipe.h"
#include "host-shim/process.h"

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
  Image image{BaseDir(request.packages), CacheEntry("layer", LayerInputs(request.programs), request.agent.filename())};
  if (request.refresh || !fs::exists(image.base)) {
    if (const auto obstacles = BootstrapObstacles(); !obstacles.empty()) Fail("{}", Join(obstacles, "; "));
    EnsureEntry(image.base, "make-base", {request.packages.begin(), request.packages.end()}, request.refresh,
                "building the Debian 13 guest image, once, in " + CacheDir().native());
  }
  std::vector<std::string> arguments = {InstallPrefix(), request.agent};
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

std::vector<std::string> BootstrapObstacles() {
  std::vector<std::string> obstacles;
  for (const auto& [program, package] :
       {std::pair{"mmdebstrap", "mmdebstrap"}, std::pair{"newuidmap", "uidmap"}, std::pair{"fakeroot", "fakeroot"},
        std::pair{"mke2fs", "e2fsprogs"}, std::pair{"patchelf", "patchelf"}}) {
    if (!FindProgram(program))
      obstacles.push_back(fmt::format("{} is missing: install the package {}", program, package));
  }
  if (!fs::exists("/usr/share/keyrings/debian-archive-keyring.gpg")) {
    obstacles.emplace_back("Debian's signing keys are missing: install the package debian-archive-keyring");
  }
  if (::geteuid() != 0 && !HasSubordinateIds()) {
    obstacles.emplace_back(
        "you have no subordinate user ids: have root run `usermod --add-subuids FIRST-LAST --add-subgids FIRST-LAST "
        "USER` with 65536 unused ids");
  }
  return obstacles;
}

}  // namespace proctor
