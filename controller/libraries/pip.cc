#include <algorithm>

#include "common/base/error.h"
#include "common/host/process.h"
#include "common/text/text.h"
#include "controller/libraries/managers.h"
#include "controller/tasks/environment.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

std::string After(const std::string& line, std::string_view mark) {
  const size_t at = line.find(mark);
  return at == std::string::npos ? "" : line.substr(at + mark.size());
}

std::string PipProgress(const std::string& line) {
  if (line.starts_with("Installing collected")) return "unpacking";
  return line.starts_with("Collecting ") ? line.substr(0, line.find(" (from")) : "";
}

// Of the last line that has `mark`.
std::string LastAfter(const std::vector<std::string>& lines, std::string_view mark) {
  const auto found =
      std::find_if(lines.rbegin(), lines.rend(), [&](const auto& line) { return !After(line, mark).empty(); });
  return found == lines.rend() ? "" : After(*found, mark);
}

// pip has one exit status for every failure, and takes a registry that is out of reach for an empty one.
[[noreturn]] void ExplainPip(const FetchRequest& request, const Platform& platform,
                             const std::vector<std::string>& lines) {
  const auto refuse = [&](const std::string& cause) {
    Reject("{}: {}", request.PlaceOf(cause), Printable(cause, 600));
  };
  if (!LastAfter(lines, "Proctor refuses").empty()) {
    std::string last;
    for (const std::string& line : lines) {
      if (line.starts_with("Collecting ") || line.starts_with("Processing ")) last = After(line, " ");
    }
    refuse(last + " is no wheel, and building it would run its code on this machine");
  }
  if (const std::string path = LastAfter(lines, "a wheel would write to "); !path.empty())
    refuse("a wheel would write outside its folder, to " + path);
  if (const std::string cause = LastAfter(lines, "after connection broken by "); !cause.empty())
    Fail("pip cannot reach its registry: {}", Printable(cause, 600));
  if (const std::string wanted = LastAfter(lines, "satisfies the requirement "); !wanted.empty()) {
    const std::string versions = Split(After(wanted, "(from versions: "), ')')[0];
    refuse(fmt::format(
        "pip finds no wheel of {} for Python {}{}. A source archive does not do, since building it runs its code",
        wanted.substr(0, wanted.find(" (from versions")), platform.python,
        versions == "none" ? ", in any version" : "; the newest is " + versions.substr(versions.rfind(' ') + 1)));
  }
  if (const std::string clash = LastAfter(lines, "ERROR: Cannot install "); !clash.empty())
    refuse("pip cannot install " + clash);
  const std::string error = LastAfter(lines, "ERROR: ");
  if (error.find("requires a different Python") != std::string::npos) refuse(error);
  Fail("pip failed: {}", Printable(!error.empty() || lines.empty() ? error : lines.back(), 600));
}

}  // namespace

Installed InstallWithPip(const FetchRequest& request, const Platform& platform, const fs::path& out) {
  const fs::path target = out / fs::path(kPipDir).filename();
  std::vector<std::string> argv = {"python3", "-Bu",           FetchScriptsDir() / "install_wheels.py",
                                   target,    platform.python, platform.glibc};
  argv.insert(argv.end(), request.pins.begin(), request.pins.end());
  const ManagerRun run = RunManager(argv, PipProgress);
  if (run.status != 0) ExplainPip(request, platform, run.lines);
  if (platform.is_host) {
    // Sandboxes cannot write bytecode. It takes the machine's own Python to make, and runs none of the files.
    const char* compile =
        "import compileall, py_compile as c, sys; compileall.compile_dir(sys.argv[1], "
        "ddir=sys.argv[2], quiet=2, invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)";
    RunProgram({"/usr/bin/python3", "-Ic", compile, target, kPipDir});
  }
  Installed installed;
  for (const fs::directory_entry& item : fs::directory_iterator(target)) {
    if (item.path().extension() != ".dist-info") continue;
    const std::string release = item.path().stem();
    const size_t dash = release.rfind('-');
    installed.packages.insert(Printable(PipName(release.substr(0, dash)) + "==" + release.substr(dash + 1)));
  }
  return installed;
}

}  // namespace proctor
