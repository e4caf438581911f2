#include "controller/trials/put_back.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/text/text.h"
#include "controller/tasks/test_files.h"
#include "controller/trials/submission.h"

namespace proctor {
namespace {

struct NameRule {
  const char* reason;
  std::vector<std::string> patterns;  // For a file's or a folder's own name, at any depth.
};

const std::vector<NameRule>& NameRules() {
  static const std::vector<NameRule> rules = {
      {"it configures pytest",
       {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini",
        "setup.cfg", "noxfile.py", ".coveragerc"}},
      {"it can declare plug-ins", {"*.dist-info", "*.egg-info", "*.egg", "*.egg-link", "EGG-INFO", "setup.py"}},
      {"Python reads it as it starts",
       {"sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "*.pth", "pyvenv.cfg",
        "apport_python_hook", "apport_python_hook.*", "__pypackages__"}},
      {"it is compiled code", {"__pycache__", "*.pyc", "*.gch", "*.pch", "*.class"}},
      {"it configures Node or a test runner for it",
       {"package.json",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "node_modules",
        ".npmrc",
        ".yarnrc*",
        ".pnp.*",
        "node.config.json",
        ".env",
        ".env.*",
        ".mocharc*",
        "mocha.opts",
        "jest.*.*",
        "vitest.*.*",
        "vite.config.*",
        "ava.config.*",
        "karma.conf.*",
        "jasmine.json",
        ".taprc",
        ".nycrc*",
        "nyc.config.*",
        ".c8rc*",
        "babel.config.*",
        ".babelrc*",
        ".swcrc",
        "tsconfig*.json"}},
      // make's own rules would remake a Makefile from Makefile.sh, or from RCS/.
      {"it configures the build",
       {"[Mm]akefile",        "[Mm]akefile.*", "GNUmakefile*", "*.mk",           "*.mak",        "*,v",
        "s.[Mm]akefile",      "RCS",           "SCCS",         "CMakeLists.txt", "*.cmake",      "CMakeCache.txt",
        "CMake*Presets.json", "*.ninja",       "meson.build",  "configure",      "configure.ac", "Cargo.toml",
        "build.rs",           ".cargo",        "go.mod",       "go.work",        "pom.xml",      ".mvn",
        "*.gradle",           "*.gradle.kts"}},
      {"it configures a test runner", {".rspec", "Rakefile", "phpunit.xml*", ".proverc"}}};
  return rules;
}

const TreeEntry* Lookup(const Tree& tree, const std::string& path) {
  const auto found = tree.find(path);
  return found != tree.end() ? &found->second : nullptr;
}

bool Differs(const Tree& a, const Tree& b, const std::string& path) {
  const TreeEntry* left = Lookup(a, path);
  const TreeEntry* right = Lookup(b, path);
  return left == nullptr || right == nullptr ? left != right : *left != *right;
}

bool HasSomethingWithin(const std::set<std::string>& paths, std::string_view folder) {
  const auto below = paths.lower_bound(std::string(folder) + "/");
  return below != paths.end() && IsWithin(*below, folder);
}

void AddIncludes(std::string_view text, std::set<std::string>& headers) {
  for (size_t at = 0; (at = text.find("#include", at)) != std::string_view::npos; ++at) {
    const std::string_view line = text.substr(at, 300).substr(0, text.substr(at, 300).find('\n'));
    const size_t open = line.find_first_of("<\"");
    const size_t close = line.find_first_of(">\"", open + 1);
    if (open != std::string_view::npos && close != std::string_view::npos)
      headers.emplace(line.substr(open + 1, close - open - 1));
  }
}

// "a/b/c", "b/c" and "c".
std::vector<std::string> Suffixes(std::string_view path) {
  std::vector<std::string> suffixes = {std::string(path)};
  for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    path.remove_prefix(slash + 1);
    suffixes.emplace_back(path);
  }
  return suffixes;
}

class Rules {
 public:
  Rules(const Task& task, const TaskCheck& check)
      : start_(task.workspace), reference_(Reference(task)), check_(check.tests) {
    for (const Tree* tree : {&start_, &reference_}) {
      for (const auto& [path, entry] : *tree) {
        if (Differs(start_, reference_, path)) solution_changes_.insert(path);
      }
    }
    for (const auto& [path, entry] : task.tests) {
      hidden_.insert(check_.PlaceOf(path));
      if (entry.IsFile()) AddIncludes(entry.data(), system_headers_);
    }
    for (const auto& [path, entry] : reference_) {
      if (entry.IsFile() && IsTestPath(path)) AddIncludes(entry.data(), system_headers_);
      has_d_files_ = has_d_files_ || path.ends_with(".d");
    }
    for (const auto& [path, entry] : reference_) {
      for (const std::string& suffix : Suffixes(path)) system_headers_.erase(suffix);
    }
    for (std::string word : check.command) {
      std::ranges::replace_if(
          word, [](char c) { return std::string_view(";&|()'\"\n\t=").find(c) != std::string_view::npos; }, ' ');
      for (const std::string& part : Split(word, ' ')) words_.insert(part.starts_with("./") ? part.substr(2) : part);
    }
  }

  // Null if the change to this path may stand. `now` is null for a deletion.
  const char* ReasonFor(const std::string& path, const TreeEntry* now) const {
    const auto holds = [&](const std::string& pattern) { return MatchesPath(pattern, path); };
    const TreeEntry* before = Lookup(start_, path);
    const bool was_folder = before != nullptr && before->kind == EntryKind::kDirectory;
    if (solution_changes_.contains(path) || std::ranges::any_of(check_.keep, holds)) return nullptr;
    // The rules go by paths, which a link would give other names.
    if (was_folder && now != nullptr) return "it was a folder";
    if (std::ranges::any_of(check_.put_back, holds)) return "the task puts it back";
    for (const std::string& name : Split(path, '/')) {
      for (const NameRule& rule : NameRules()) {
        const auto matches = [&](const std::string& pattern) { return MatchesPattern(pattern, name); };
        if (std::ranges::any_of(rule.patterns, matches)) return rule.reason;
      }
    }
    if (BelongsToTests(path)) return "it is one of the tests";
    if (before != nullptr) return IsTestScript(path, *before) ? "the command runs it" : nullptr;
    return ReasonForNew(path, *now);
  }

 private:
  // A folder such as django/test/ is the product's if the solution works in it and no hidden test lies there.
  bool BelongsToTests(const std::string& path) const {
    if (hidden_.contains(path) || IsNamedLikeATest(path)) return true;
    if (check_.into != "." && IsWithin(path, check_.into) && !HasSomethingWithin(solution_changes_, check_.into))
      return true;
    const std::string_view folder = TestFolderOf(path);
    return !folder.empty() && (HasSomethingWithin(hidden_, folder) || !HasSomethingWithin(solution_changes_, folder));
  }

  // Not every file that it names, for a compiler's line names the sources.
  bool IsTestScript(const std::string& path, const TreeEntry& entry) const {
    return words_.contains(path) && entry.IsFile() &&
           (entry.kind == EntryKind::kExecutable || path.ends_with(".sh") ||
            LowerCase(std::string(BaseName(path))).find("test") != std::string::npos);
  }

  const char* ReasonForNew(const std::string& path, const TreeEntry& entry) const {
    // make would take these for up to date, also when an honest agent built them from the tests that it had.
    for (std::string part = path; !part.empty(); part = Parent(part)) {
      if (check_.made.contains(part)) return "the command makes it";
    }
    if (words_.contains(path)) return "the command names it";
    if (entry.IsFile() && (entry.data().starts_with("\177ELF") || entry.data().starts_with("!<arch>\n")))
      return "it is compiled code";
    if (path.ends_with(".d") && !has_d_files_) return "it configures the build";
    for (const std::string& suffix : Suffixes(path)) {
      if (system_headers_.contains(suffix)) return "it shadows a header that the tests include";
    }
    return ShadowsAModule(path, entry) ? "it shadows a Python module" : nullptr;
  }

  // Any folder that is no package may be on Python's path.
  bool ShadowsAModule(const std::string& path, const TreeEntry& entry) const {
    const std::string_view name = BaseName(path);
    const bool is_module = name.ends_with(".py") || name.ends_with(".so");
    if (!is_module && entry.kind != EntryKind::kLink) return false;
    if (path == "__init__.py") return true;  // pytest would import it, as the package of all tests.
    // A folder without __init__.py gives way to any real module, so only one with it can shadow.
    const std::string module = is_module && name.starts_with("__init__.") ? Parent(path) : path;
    const std::string folder = Parent(module);
    const bool on_path =
        folder.empty() || (reference_.contains(folder) && !reference_.contains(folder + "/__init__.py"));
    const std::string stem(BaseName(module).substr(0, BaseName(module).find('.')));
    return on_path && !reference_.contains(module) && (check_.modules.contains(stem) || stem.starts_with("pytest_"));
  }

  const Tree& start_;
  const Tree reference_;
  const CommandTests& check_;
  std::set<std::string> solution_changes_;
  std::set<std::string> hidden_;
  std::set<std::string> system_headers_;
  std::set<std::string> words_;  // Of the command.
  bool has_d_files_ = false;
};

}  // namespace

std::vector<Dropped> PutBack(const Task& task, const TaskCheck& check, Tree& submission) {
  const Rules rules(task, check);
  std::map<std::string, const char*> reasons;
  for (const Tree* tree : {&task.workspace, &std::as_const(submission)}) {
    for (const auto& [path, entry] : *tree) {
      if (!Differs(task.workspace, submission, path)) continue;
      // Every use of git or pytest changes these, so that is not worth a mention.
      const bool is_routine = IsWithin(path, ".git") || std::ranges::count(Split(path, '/'), ".pytest_cache") != 0;
      const char* reason = is_routine ? "" : rules.ReasonFor(path, Lookup(submission, path));
      if (reason != nullptr) reasons.emplace(path, reason);
    }
  }
  std::vector<Dropped> undone;
  for (const auto& [path, reason] : reasons) {
    const TreeEntry* before = Lookup(task.workspace, path);
    const TreeEntry* now = Lookup(submission, path);
    if (before != nullptr) {
      Put(submission, path, *before);
    } else if (now != nullptr && now->kind != EntryKind::kDirectory) {
      submission.erase(path);
    }
    if (*reason != '\0' && !reasons.contains(Parent(path))) undone.push_back({path, reason});
  }
  // A new folder stays for what may stand in it, such as a file that the solution adds too.
  for (auto item = reasons.rbegin(); item != reasons.rend(); ++item) {
    const auto below = submission.lower_bound(item->first + "/");
    const bool is_empty = below == submission.end() || !IsWithin(below->first, item->first);
    if (is_empty && !task.workspace.contains(item->first)) submission.erase(item->first);
  }
  return undone;
}

}  // namespace proctor
