#include "controller/datasets/git/pinning.h"

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/process.h"
#include "common/text/text.h"
#include "controller/tasks/pins.h"

namespace proctor {

std::string Pinner::Run(std::vector<std::string> argv) const {
  const std::string program = argv.at(0);
  argv.insert(argv.begin(), {"env", "-C", scratch_.path()});
  std::string printed;
  Process process(argv, {.inherit_environment = true});
  if (process.Wait([&](const std::string& text) { printed += text; }) == 0) return printed;
  const size_t error = LowerCase(printed).find("error");
  Fail("{}: {}", program, Printable(Split(printed.substr(error == std::string::npos ? 0 : error), '\n')[0], 200));
}

std::string Pinner::ResolveWithPip(const std::string& name, const std::string& versions) const {
  if (PipPinProblem(name + versions).empty()) return name + versions;
  const ScratchFolder wheels;
  Run({"python3", "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps",
       "--only-binary=:all:", "--dest", wheels.path(), name + versions});
  for (const auto& wheel : std::filesystem::directory_iterator(wheels.path())) {
    std::string pin = name + "==" + Split(wheel.path().filename().native(), '-').at(1);
    if (PipPinProblem(pin).empty()) return pin;
  }
  Fail("pip found no release");
}

std::string Pinner::ResolveWithNpm(const std::string& name, const std::string& versions) const {
  std::string wanted = name + "@" + (versions.empty() ? "*" : versions);
  if (NpmPinProblem(wanted).empty()) return wanted;
  // A URL or a path would have npm fetch and build it.
  if (!NpmPinProblem(name + "@0.0.0").empty() || versions.starts_with('.') ||
      versions.find_first_not_of("0123456789.xX*^~<>=|- ") != std::string::npos) {
    Fail("'{}' is no range of released versions", Printable(versions, 100));
  }
  const std::string printed = Run({"npm", "view", "--loglevel=error", "--json", wanted, "version"});
  Json found = Json::parse(printed);
  if (!found.is_array()) found = Json::array({found});
  const auto numbers = [](const Json& version) {
    std::vector<long> parts;
    for (const std::string& part : Split(version.get<std::string>(), '.')) parts.push_back(std::stol("0" + part));
    return parts;
  };
  if (found.empty()) Fail("npm found no release");
  std::string pin = name + "@" + std::ranges::max_element(found, {}, numbers)->get<std::string>();
  if (const std::string problem = NpmPinProblem(pin); !problem.empty()) Fail("{}", problem);
  return pin;
}

std::vector<std::string> Pinner::Pins(const Requirements& needed, const char* flag,
                                      std::string (Pinner::*resolve)(const std::string&, const std::string&) const) {
  std::vector<std::string> pins;
  for (const auto& [name, versions] : needed) {
    const auto [known, fresh] = pinned_.try_emplace(Join({flag, name, versions}, " "));
    try {
      if (fresh) known->second = (this->*resolve)(name, versions);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      fmt::print(stderr, "proctor: warning: {} is left out, since it cannot be pinned; name it with {}. {}\n",
                 Printable(name, 100), flag, Printable(error.what()));
    }
    if (!known->second.empty()) pins.push_back(known->second);
  }
  return pins;
}

std::vector<std::string> Pinner::PipPins(const Tree& files) {
  const std::vector<std::string> standard =
      Split(Run({"python3", "-Ic", "import sys; print(*sys.stdlib_module_names, end='')"}), ' ');
  return Pins(PipRequirements(files, {standard.begin(), standard.end()}), "--pip", &Pinner::ResolveWithPip);
}

std::vector<std::string> Pinner::NpmPins(const Tree& files, const std::string& line) {
  return Pins(NpmRequirements(files, line), "--npm", &Pinner::ResolveWithNpm);
}

}  // namespace proctor
