#include "controller/datasets/git/requirements.h"

#include <algorithm>
#include <array>
#include <regex>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/tasks/pins.h"
#include "controller/tasks/test_files.h"

namespace proctor {
namespace {

constexpr size_t kMaxScannedLineBytes = 300;  // std::regex recurses for each byte.
constexpr std::array kRequirementFiles = {"setup.py", "setup.cfg",          "pyproject.toml",
                                          "tox.ini",  "*requirements*.txt", "requirements/*test*"};
constexpr std::array<std::string_view, 8> kSideFolders = {"doc",     "docs",  "example",    "examples",
                                                          "scripts", "tools", "benchmarks", "performance"};

template <typename Visit>
void ForEachMatch(const std::string& text, const std::regex& pattern, Visit visit) {
  for (const std::string& line : Split(StripBom(text), '\n')) {
    if (line.size() > kMaxScannedLineBytes) continue;
    std::for_each(std::sregex_iterator(line.begin(), line.end(), pattern), std::sregex_iterator(), visit);
  }
}

std::set<std::string> ImportedModules(const Tree& files) {
  static const std::regex statement(R"(^\s*(?:from|import)\s+(\w+)|importorskip\(["'](\w+))");
  std::set<std::string> imported;
  std::set<std::string> own;
  for (const auto& [path, entry] : files) {
    const std::vector<std::string> parts = Split(path, '/');
    if (!path.ends_with(".py") || path == "setup.py" || std::ranges::count(kSideFolders, parts[0]) != 0) continue;
    const std::string& top = parts[parts.size() > 1 && (parts[0] == "src" || parts[0] == "lib") ? 1 : 0];
    own.insert(PipName(top.substr(0, top.find('.'))));
    ForEachMatch(entry.data(), statement,
                 [&](const std::smatch& match) { imported.insert(match.str(1) + match.str(2)); });
  }
  std::erase_if(imported, [&](const std::string& name) { return own.contains(PipName(name)); });
  return imported;
}

// Any line or quoted string that reads as a requirement. Those for old Pythons and other systems are left out.
Requirements DeclaredForPip(const Tree& files) {
  static const std::regex requirement(R"((?:^|["']|= )\s*([A-Za-z][\w-]*)(?:\[[\w, -]*\])?\s*)"
                                      R"(((?:[<>=!~]=?\s*\d[\w.*]*\s*,?\s*)*)(?:;([^#]*))?(?=["'#\\]|\s*$| = ))");
  Requirements declared;
  for (const auto& [path, entry] : files) {
    const auto names_it = [&path = path](const char* pattern) { return MatchesPattern(pattern, path); };
    if (path.starts_with("doc") || std::ranges::none_of(kRequirementFiles, names_it)) continue;
    ForEachMatch(entry.data(), requirement, [&](const std::smatch& match) {
      const std::string marker = match.str(3);
      if (marker.find('<') != std::string::npos || marker.find("win") != std::string::npos) return;
      std::string versions = match.str(2);
      std::erase_if(versions, [](unsigned char c) { return std::isspace(c) != 0; });
      std::string& known = declared[PipName(match.str(1))];
      if (known.empty() || (!known.starts_with("==") && versions.starts_with("=="))) known = versions;
    });
  }
  return declared;
}

Json JsonFile(const Tree& files, const std::string& path) {
  const auto found = files.find(path);
  if (found == files.end()) return Json::object();
  try {
    return ParseJsonObject(StripBom(found->second.data()), {.depth = 100});
  } catch (const std::exception& error) {
    Reject("{}: {}", path, error.what());
  }
}

std::string StringAt(const Json& object, const std::vector<std::string>& keys) {
  const Json* at = &object;
  for (const std::string& key : keys) {
    if (!at->contains(key)) return "";
    at = &(*at)[key];
  }
  return at->is_string() ? at->get<std::string>() : "";
}

}  // namespace

Requirements PipRequirements(const Tree& files, const std::set<std::string>& standard_modules) {
  static const std::map<std::string, std::string> kOtherNames = {
      {"attr", "attrs"}, {"bs4", "beautifulsoup4"}, {"PIL", "pillow"}, {"sklearn", "scikit-learn"}};
  std::set<std::string> used;
  for (const std::string& module : ImportedModules(files)) {
    if (standard_modules.contains(module)) continue;
    const std::string name = kOtherNames.contains(module) ? kOtherNames.at(module) : PipName(module);
    used.insert({name, "py" + name, "python-" + name});
  }
  Requirements needed = DeclaredForPip(files);
  std::erase_if(needed, [&](const auto& item) {
    const auto& [name, versions] = item;
    // Every runner has pytest 7 or later, and an older one does not suit its Python.
    static const std::regex asks_for_newer(R"([>=~]=?([89]|\d\d))");
    if (name == "pytest") return !std::regex_search(versions, asks_for_newer);
    return !used.contains(name) && !name.starts_with("pytest-");
  });
  return needed;
}

Requirements NpmRequirements(const Tree& files, const std::string& line) {
  static const std::regex statement(R"((?:require\(|from |import\(?) ?["']((?:@[\w.-]+/)?[\w.-]+))");
  std::set<std::string> used = WordsOf(WithNpmScript(files, line));
  for (const auto& [path, entry] : files) {
    if (IsTestPath(path) && MatchesPattern("*.*[jt]s*", BaseName(path)))
      ForEachMatch(entry.data(), statement, [&](const std::smatch& match) { used.insert(match.str(1)); });
  }
  const Json package = JsonFile(files, "package.json");
  const Json lock = JsonFile(files, "package-lock.json");
  Requirements needed;
  for (const std::string kind : {"dependencies", "devDependencies"}) {
    const Json declared = package.value(kind, Json::object());
    for (const auto& [name, range] : declared.items()) {
      if (kind == "devDependencies" && !used.contains(name)) continue;
      const std::string locked = StringAt(lock, {"packages", "node_modules/" + name, "version"});
      needed[name] = locked.empty() ? StringAt(package, {kind, name}) : locked;
    }
  }
  return needed;
}

std::string WithNpmScript(const Tree& files, const std::string& line) {
  const std::set<std::string> words = WordsOf(line);
  std::string whole = line;
  if (!words.contains("npm")) return whole;
  const Json package = JsonFile(files, "package.json");
  for (const std::string& word : words) whole += " " + StringAt(package, {"scripts", word});
  return whole;
}

std::set<std::string> WordsOf(std::string_view text) {
  std::set<std::string> words;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(" \t\n;&|()'\"="), text.size());
    if (end != 0) words.emplace(BaseName(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

}  // namespace proctor
