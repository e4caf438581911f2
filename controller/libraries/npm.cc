#include <fcntl.h>

#include <fstream>
#include <iomanip>
#include <sstream>

#include "common/base/error.h"
#include "common/host/process.h"
#include "common/text/text.h"
#include "controller/libraries/managers.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

std::string NpmProgress(const std::string& line) {
  const size_t archive = line.rfind("/-/");
  if (!line.starts_with("npm http") || archive == std::string::npos) return "";
  return Split(line.substr(archive + 3), ' ')[0];
}

[[noreturn]] void ExplainNpm(const FetchRequest& request, const std::vector<std::string>& lines) {
  std::string code;
  std::vector<std::string> said;
  for (const std::string& line : lines) {
    if (line.starts_with("Proctor refuses")) {
      Reject("{}: a dependency comes from a Git repository, and preparing it may run its code on this machine. {}",
             request.PlaceOf(""), Printable(line, 300));
    }
    if (!line.starts_with("npm error ") && !line.starts_with("npm ERR! ")) continue;
    const std::string text = line.substr(line.find(' ', 4) + 1);
    if (text.starts_with("code ")) {
      code = text.substr(5);
    } else if (text.find(' ') != std::string::npos && text.find("complete log") == std::string::npos) {
      said.push_back(text);
    }
  }
  const std::string all = Join(said, " ");
  const auto refuse = [&](const std::string& cause) { Reject("{}: {}", request.PlaceOf(all), Printable(cause, 600)); };
  if (code == "E404") refuse("npm's registry has no package " + Split(all + "''", '\'')[1]);
  if (code == "ETARGET") refuse("npm: " + said.at(0).substr(said.at(0).find(' ') + 1));
  if (code == "EALLOWGIT") refuse("npm: " + all);
  if (code == "ERESOLVE" || code == "EBADPLATFORM") refuse("npm: " + all);
  Fail("npm failed: {}", Printable(said.empty() && !lines.empty() ? lines.back() : all, 600));
}

// The user's settings choose the registry, and nothing of what is installed.
void RunNpm(const FetchRequest& request, const fs::path& project, std::vector<std::string> argv) {
  const char* usual = std::getenv("NODE_OPTIONS");
  std::ostringstream options;
  options << "NODE_OPTIONS=" << (usual != nullptr ? usual : "") << " --require "
          << std::quoted((FetchScriptsDir() / "no_programs.cjs").native());
  argv.insert(argv.begin(), {"env", options.str(), FindProgram("npm").value()});
  argv.insert(argv.end(), {"--prefix", project, "--ignore-scripts", "--os=linux", "--cpu=x64", "--libc=glibc",
                           "--include=optional", "--install-strategy=hoisted", "--bin-links", "--package-lock",
                           "--lockfile-version=3", "--no-global", "--no-engine-strict", "--no-audit", "--no-fund",
                           "--no-update-notifier", "--no-color", "--no-json", "--loglevel=http"});
  const ManagerRun run = RunManager(argv, NpmProgress);
  if (run.status != 0) ExplainNpm(request, run.lines);
}

std::string PinOf(const std::string& path, const Json& package) {
  constexpr std::string_view kParent = "node_modules/";
  const size_t parent = path.rfind(kParent);
  const std::string name = parent == std::string::npos ? path : path.substr(parent + kParent.size());
  return Printable(package.value("name", name) + "@" + package.value("version", ""));
}

// By their paths. Throws an InputError unless they all come from a registry.
Json LockedPackages(const FetchRequest& request, const fs::path& project) {
  Json packages = Json::parse(std::ifstream(project / "package-lock.json")).at("packages");
  packages.erase("");
  for (const auto& [path, package] : packages.items()) {
    for (const char* kind : {"dependencies", "optionalDependencies", "peerDependencies"}) {
      const Json wanted = package.value(kind, Json::object());
      for (const auto& [name, range] : wanted.items()) {
        if (!LowerCase(range.get<std::string>()).starts_with("http")) continue;
        Reject("{}: the dependency {} comes from {}, and not from a registry", request.PlaceOf(""),
               Printable(name, 200), Printable(range.get<std::string>(), 200));
      }
    }
    const std::string source = package.value("resolved", "https:");
    if (source.starts_with("http") && !package.value("link", false)) continue;
    Reject("{}: the dependency {} comes from {}, and not from a registry", request.PlaceOf(""), Printable(path, 200),
           Printable(source, 200));
  }
  return packages;
}

// Compiled code comes as one optional package for each platform.
bool IsBuiltForOurMachines(const Json& package) {
  return package.value("os", Json()) == Json::array({"linux"}) &&
         package.value("cpu", Json()) == Json::array({"x64"}) && package.value("libc", Json()) != Json::array({"musl"});
}

}  // namespace

Installed InstallWithNpm(const FetchRequest& request, const fs::path& out) {
  if (!FindProgram("npm")) Fail("npm is missing, and {} needs it: install the package npm", request.pins.at(0));
  Json project = {{"name", "libraries"}, {"private", true}};
  for (const std::string& pin : request.pins) project["dependencies"][NpmName(pin)] = pin.substr(pin.rfind('@') + 1);
  WriteAll(Open(out / "package.json", O_WRONLY | O_CREAT, 0666).get(), DumpJson(project), "package.json");

  // In two steps, so that nothing is unpacked before we know where it all comes from.
  RunNpm(request, out, {"install", "--package-lock-only"});
  LockedPackages(request, out);
  // Not `npm ci`, which gives up if a mirror lacks the packages of other platforms.
  RunNpm(request, out, {"install"});
  const Json packages = LockedPackages(request, out);

  Installed installed;
  for (const auto& [path, package] : packages.items()) {
    if (!fs::exists(out / path)) {
      // npm passes over such a failure in silence, and the cache would keep the gap.
      if (IsBuiltForOurMachines(package))
        Fail("npm left out {}: its download failed, or it wants a newer Node than npm runs on", PinOf(path, package));
      continue;
    }
    installed.packages.insert(PinOf(path, package));
    // npm itself goes on when the script of an optional package fails.
    if (package.value("hasInstallScript", false) && !package.value("optional", false))
      installed.with_scripts.insert(PinOf(path, package));
  }
  // Two of these name the user's registry, which is no business of a sandbox's and would change the hash.
  for (const char* name : {"package.json", "package-lock.json", "node_modules/.package-lock.json"})
    fs::remove(out / name);
  return installed;
}

}  // namespace proctor
