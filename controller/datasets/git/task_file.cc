#include "controller/datasets/git/task_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "common/host/toml_config.h"
#include "common/text/text.h"
#include "controller/datasets/git/requirements.h"
#include "controller/tasks/test_files.h"

namespace proctor {
namespace {

std::string TomlString(const std::string& text) {
  if (FindInvalidUtf8(text) != std::string::npos) Reject("task.toml cannot name '{}', which is not UTF-8", text);
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

// Nothing for an empty list.
std::string TomlList(const char* key, std::vector<std::string> items) {
  std::ranges::transform(items, items.begin(), TomlString);
  return items.empty() ? "" : fmt::format("{} = [{}]\n", key, Join(items, ", "));
}

bool HasAny(const std::set<std::string>& words, std::initializer_list<const char*> wanted) {
  return std::ranges::any_of(wanted, [&](const char* word) { return words.contains(word); });
}

bool HasPythonFile(const Tree& files, const std::string& pattern) {
  return std::ranges::any_of(files, [&](const auto& item) { return MatchesPattern(pattern, item.first); });
}

}  // namespace

void TaskFile::FillIn(const Tree& files) {
  const std::string whole = line.empty() ? "pytest" : WithNpmScript(files, line);
  const std::set<std::string> words = WordsOf(whole);
  if (report.empty()) {
    const bool is_tap = HasAny(words, {"tap", "tape", "--tap", "bats"}) ||
                        (words.contains("node") && words.contains("--test") && !words.contains("--test-reporter"));
    report = whole.find("PROCTOR_REPORT") != std::string::npos || words.contains("pytest") ? "junit"
             : is_tap                                                                      ? "tap"
                                                                                           : "exit";
  }
  if (HasAny(words, {"pytest", "python3", "unittest"}) || !pip.empty()) {
    for (const std::string folder : {"src", "lib"}) {
      // With an __init__.py of its own, the folder is the package.
      if (HasPythonFile(files, folder + "/*.py") && !files.contains(folder + "/__init__.py"))
        python_path.push_back(kWorkspaceDir + ("/" + folder));
    }
    python_path.emplace_back(kWorkspaceDir);
  }
  if (HasAny(words, {"node", "npm", "npx", "tape", "mocha", "jest", "ava", "vitest"}) || !npm.empty())
    packages.insert("nodejs");
  if (HasAny(words, {"cmake", "ctest"})) packages.insert("cmake");
}

std::string TaskFile::ShownLine() const {
  if (line.empty()) return "python3 -m pytest";
  return line.find("PROCTOR_REPORT") == std::string::npos ? line : "export PROCTOR_REPORT=/tmp/report.xml; " + line;
}

std::string TaskFile::Text() const {
  std::string text = fmt::format("[metadata]\nrepository = {}\ncommit = {}\n\n[agent]\ntimeout_sec = 1800\n\n",
                                 TomlString(repository), TomlString(commit));
  text += "[environment]\nmemory_mb = 2048\n" + TomlList("packages", {packages.begin(), packages.end()}) +
          TomlList("pip", pip) + TomlList("npm", npm);
  if (!python_path.empty()) {
    text += fmt::format("variables = {{ PYTHONPATH = {}, PYTHONDONTWRITEBYTECODE = \"1\" }}\n",
                        TomlString(Join(python_path, ":")));
  }
  if (!solution_deletes.empty()) text += "\n[solution]\n" + TomlList("deleted", solution_deletes);
  using Words = std::vector<std::string>;
  text += "\n[[check]]\nkind = \"command\"\n" +
          TomlList("command", line.empty() ? Words{"python3", "-m", "pytest"} : Words{"bash", "-c", line}) +
          fmt::format("report = {}\ninto = {}\n", TomlString(report), TomlString(into)) +
          TomlList("deleted", test_deletes) +
          fmt::format("as_one = true\ntimeout_sec = {}\n", line.empty() ? 120 : 600);
  ParseTomlConfig(text, fmt::format("the task.toml of {:.8}", commit));  // For its limits.
  return text;
}

}  // namespace proctor
