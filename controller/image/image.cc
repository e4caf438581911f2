#include "controller/image/image.h"

#include <fcntl.h>
#include <pwd.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "controller/tasks/tree.h"
#include "host-shim/interrupt.h"
#include "host-shim/process.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

fs::path RecipeDir() { return InstallPrefix() / "share/proctor/guest"; }

std::string HashOf(const fs::path& path) {
  std::vector<Dropped> special;
  if (fs::is_directory(path)) return Digest(LoadTree(path, special));
  return Sha256Hex(path.filename().native() + '\0' + ReadUpTo(Open(path, O_RDONLY).get(), SIZE_MAX));
}

fs::path CacheEntry(std::string_view kind, const std::vector<fs::path>& inputs, std::string settings = "") {
  for (const fs::path& input : inputs) settings += HashOf(input);
  return CacheDir() / fmt::format("{}-{}", kind, Sha256Hex(settings).substr(0, kCacheKeyDigits));
}

fs::path BaseDir(const std::set<std::string>& packages) {
  const fs::path recipe = RecipeDir();
  const std::vector<fs::path> inputs = {recipe / "make-base", recipe / "make-root-disk", recipe / "packages.txt",
                                        recipe / "proctord.service"};
  // A package that the default image has anyway does not make another image.
  fs::path standard = CacheEntry("base", inputs);
  const std::string installed = "\n" + (fs::exists(standard) ? ReadSmallFile(standard / "packages.tsv") : "");
  const bool covered = std::ranges::all_of(packages, [&](const std::string& name) {
    return installed.find("\n" + name + "\t") != std::string::npos ||
           installed.find("\n" + name + ":") != std::string::npos;
  });
  return covered ? standard : CacheEntry("base", inputs, Join({packages.begin(), packages.end()}, " "));
}

// Runs `script` on a draft folder, which becomes `dir` only if all goes well. The caller holds the lock.
void Make(const fs::path& dir, const char* script, const std::vector<std::string>& arguments) {
  const fs::path draft = NewDraft();
  std::vector<std::string> argv = {RecipeDir() / script, draft};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const double started = Now();
  std::string pending;
  std::vector<std::string> errors;
  Process process(argv, {.inherit_environment = true, .stop_signal = SIGTERM});
  const int status = process.Wait([&](const std::string& text) {
    std::vector<std::string> lines = Split(pending + text, '\n');
    pending = lines.back();
    lines.pop_back();
    for (const std::string& line : lines) {
      if (line.starts_with("E: ")) errors.push_back(line.substr(3));
      if (!line.starts_with("I: ") || !line.ends_with("...")) continue;
      fmt::print(stderr, "  [{:3.0f} s] {}\n", Now() - started, Printable(line.substr(3), 100));
    }
  });
  if (status != 0) {
    fs::remove_all(draft);
    if (!errors.empty() && errors[0].starts_with("Unable to locate package")) Reject("the guest image: {}", errors[0]);
    Fail("building the guest image failed: {}", errors.empty() ? process.output_tail() : Join(errors, "; "));
  }
  for (const fs::directory_entry& file : fs::directory_iterator(draft)) {
    Check(::fsync(Open(file, O_RDONLY).get()), "flush", file.path().native());
  }
  fs::remove_all(dir);
  fs::rename(draft, dir);
}

bool HasSubordinateIds() {
  const passwd* user = ::getpwuid(::geteuid());
  if (user == nullptr || !fs::exists("/etc/subuid")) return false;
  const std::string ranges = "\n" + ReadSmallFile("/etc/subuid");
  return ranges.find(fmt::format("\n{}:", user->pw_name)) != std::string::npos ||
         ranges.find(fmt::format("\n{}:", user->pw_uid)) != std::string::npos;
}

}  // namespace

bool HaveBase(const std::set<std::string>& packages) { return fs::exists(BaseDir(packages)); }

Image EnsureImage(const ImageRequest& request) {
  std::vector<fs::path> inputs = {RecipeDir() / "make-layer", InstallPrefix() / "bin/proctord", HelpersDir(),
                                  PoliciesDir()};
  inputs.insert(inputs.end(), request.programs.begin(), request.programs.end());
  Image image{BaseDir(request.packages), CacheEntry("layer", inputs, request.agent.filename())};

  if (request.refresh || !fs::exists(image.base)) {
    if (const auto obstacles = BootstrapObstacles(); !obstacles.empty()) Fail("{}", Join(obstacles, "; "));
    const Fd lock = LockCache();
    if (request.refresh || !fs::exists(image.base)) {
      fmt::print(stderr, "proctor: building the Debian 13 guest image, once, in {}\n", Printable(CacheDir().native()));
      Make(image.base, "make-base", {request.packages.begin(), request.packages.end()});
    }
  }
  if (!fs::exists(image.layer)) {
    const Fd lock = LockCache();
    std::vector<std::string> arguments = {InstallPrefix(), request.agent};
    arguments.insert(arguments.end(), request.programs.begin(), request.programs.end());
    if (!fs::exists(image.layer)) Make(image.layer, "make-layer", arguments);
  }
  MarkUsed(image.layer);
  return image;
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
