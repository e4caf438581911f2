#include "controller/containers/change_rules.h"

#include <algorithm>

#include "common/text/text.h"
#include "controller/tasks/test_files.h"

namespace proctor::containers {
namespace {

using Kind = FileChange::Kind;

constexpr size_t kMaxRemarks = 200;

bool MatchesAny(const Words& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return MatchesPattern(pattern, text); });
}

template <typename Folders>
bool IsWithinAny(const std::string& path, const Folders& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) { return IsWithin(path, folder); });
}

// The same, for many.
bool HasAncestorIn(std::string path, const std::set<std::string>& folders) {
  while (!path.empty() && !folders.contains(path)) path = Parent(path);
  return !path.empty();
}

// What Proctor puts there itself, anew in each sandbox.
bool IsOurs(const std::string& path) {
  static const Words ours = {"proc",
                             "sys",
                             "dev",
                             "tests",
                             "logs/verifier",
                             "solution",
                             "oracle",
                             "agent",
                             "opt/proctor",
                             "etc/hosts",
                             "etc/hostname",
                             "etc/resolv.conf",
                             "etc/ssl/certs/ca-certificates.crt",
                             "etc/apt/apt.conf.d/99proctor",
                             "usr/local/share/ca-certificates/proctor.crt"};
  return IsWithinAny(path, ours);
}

// It is made again when it is missing, and nobody could tell a forged one from an honest one.
bool IsCache(const std::string& path) {
  static const Words caches = {"*/__pycache__/*", "*/.cache/uv/*", "*/.cache/pip/*", "/var/cache/apt/*",
                               "/etc/ld.so.cache"};
  return MatchesAny(caches, "/" + path);
}

// Where programs, their libraries and their start-up files are.
bool IsSystem(const std::string& path) {
  static const Words places = {"usr/*",
                               "bin",
                               "bin/*",
                               "sbin",
                               "sbin/*",
                               "lib",
                               "lib/*",
                               "lib32*",
                               "lib64*",
                               "opt/*",
                               "var/lib/dpkg/*",
                               "etc/ld.so.*",
                               "etc/apt/*",
                               "etc/dpkg/*",
                               "etc/alternatives/*",
                               "etc/profile*",
                               "etc/bash.bashrc",
                               "etc/python*",
                               "etc/gitconfig",
                               "root/.local/*",
                               "home/*/.local/*"};
  return MatchesAny(places, path);
}

// Null unless a name on its path steers the tools that verifiers use.
const char* ReasonByName(const FileChange& change) {
  static const std::vector<std::pair<const char*, Words>> rules = {
      {"it configures pytest",
       {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", ".coveragerc"}},
      {"it can declare plug-ins, or run code when it is installed",
       {"pyproject.toml", "setup.py", "setup.cfg", "entry_points.txt", "*.egg", "*.egg-link"}},
      {"Python reads it as it starts",
       {"sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "*.pth", "pyvenv.cfg",
        "apport_python_hook*", "*.pyc"}},
      {"it configures a downloader",
       {"uv.toml", ".python-version", ".python-versions", "pip.conf", ".pip", ".curlrc", "curlrc", ".wgetrc", "wgetrc",
        ".npmrc"}},
      {"a shell reads it as it starts", {".bashrc", ".bash_profile", ".bash_login", ".profile"}},
      {"make reads it before the task's Makefile", {"GNUmakefile"}}};
  // Elsewhere than beside libraries, this is as often a model's weights.
  const bool is_weights = change.path.ends_with(".pth") && change.path.find("-packages/") == std::string::npos;
  for (const std::string& name : is_weights ? Words() : Split(change.path, '/')) {
    for (const auto& [reason, patterns] : rules) {
      if (MatchesAny(patterns, name)) return reason;
    }
  }
  static const Words build_files = {"[Mm]akefile", "package.json", "CMakeLists.txt"};
  return change.replaces && MatchesAny(build_files, BaseName(change.path)) ? "it is the task's build file" : nullptr;
}

// A folder that is searched for programs or libraries may lie anywhere, as a virtual environment's does.
bool IsOnSearchPath(const FileChange& change, const Scope& scope) {
  if (std::ranges::count(scope.roots, change.path) != 0) return false;
  const bool is_link = change.kind == Kind::kLink;
  const bool is_run = is_link || change.kind == Kind::kExecutable || MatchesPattern("*.so*", BaseName(change.path));
  return MatchesAny({"*/.local/bin/*", "*/.local/lib/*"}, change.path) ||
         std::ranges::any_of(scope.program_folders, [&](const std::string& folder) {
           return (is_run && Parent(change.path) == folder) || (is_link && IsWithin(folder, change.path)) ||
                  (BaseName(folder) == "bin" && change.path.starts_with(Parent(folder) + "/lib/python"));
         });
}

// A working folder such as /usr/src/app is the agent's, but /root does not make it the owner of /root/.local.
bool IsAmongPrograms(const FileChange& change, const Scope& scope) {
  const auto frees = [&](const std::string& root) {
    return IsWithin(change.path, root) && (IsSystem(root) || IsSystem(root + "/"));
  };
  return IsOnSearchPath(change, scope) || (IsSystem(change.path) && std::ranges::none_of(scope.roots, frees));
}

// Python looks in `folder` before it looks among its own modules.
bool ShadowsAModule(const FileChange& change, const std::string& folder, const KnownChanges& known,
                    const std::set<std::string>& own_folders) {
  // These are looked for, and do not exist on Linux or are optional. So a mere folder of the name is found too.
  static const Words sought = {"_[!_]*",
                               "msvcrt",
                               "nt",
                               "winreg",
                               "org",
                               "java",
                               "argcomplete",
                               "colorama",
                               "attr",
                               "exceptiongroup",
                               "typing_extensions",
                               "backports*",
                               "numpy",
                               "xdist",
                               "twisted",
                               "zope"};
  const std::string_view name = BaseName(change.path);
  if (change.replaces || !(name.ends_with(".py") || name.ends_with(".so") || change.kind == Kind::kLink)) return false;
  if (!folder.empty() && !change.path.starts_with(folder + "/")) return false;
  const Words parts = Split(change.path.substr(folder.empty() ? 0 : folder.size() + 1), '/');
  const std::string stem = parts[0].substr(0, parts[0].find('.'));
  const bool is_module =
      parts.size() == 1 || (parts.size() == 2 && (name.starts_with("__init__.") || name == "__main__.py"));
  const bool is_sought = MatchesAny(sought, stem) && !own_folders.contains(folder + "/" + parts[0]);
  return is_sought || (is_module && (known.modules.contains(stem) || stem.starts_with("pytest")));
}

// Only a target whose ".." all come first can be judged by its text: after a link, ".." could lead anywhere.
bool LeavesScope(const FileChange& link, const Scope& scope, const KnownChanges& known) {
  std::string at = link.detail.starts_with('/') ? "" : Parent(link.path);
  bool descended = false;
  for (const std::string& part : Split(link.detail, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == ".." && descended) return true;
    descended = part != "..";
    at = !descended ? Parent(at) : at.empty() ? part : fmt::format("{}/{}", at, part);
  }
  return IsOurs(at) || !(IsWithinAny(at, scope.roots) || HasAncestorIn(at, known.folders));
}

// Two changes that have the same one are the same.
std::string Fingerprint(const FileChange& change) {
  switch (change.kind) {
    case Kind::kFolder:
      return "folder";
    case Kind::kDeleted:
      return "deleted";
    case Kind::kLink:
      return "link " + change.detail;
    default:
      return "file " + change.detail;
  }
}

// As for a `command` check. A folder such as django/test/ is the product's if the solution works in it, and no hidden
// test lies there.
bool BelongsToTests(const FileChange& change, const Scope& scope, const KnownChanges& known) {
  if (!scope.test_files || !change.path.starts_with(scope.directory + "/")) return false;
  const std::string path = change.path.substr(scope.directory.size() + 1);
  const auto holds_a_test = [&](std::string_view place) {
    return std::ranges::any_of(*scope.test_files, [&](const std::string& file) { return IsWithin(file, place); });
  };
  if (holds_a_test(path) || IsNamedLikeATest(path) || BaseName(path) == "runtests.py") return true;
  if (BaseName(path) == ".gitattributes") return true;  // It could keep the script from patching them.
  const std::string folder(TestFolderOf(path));
  return !folder.empty() && (holds_a_test(folder) || !known.paths.contains(scope.directory + "/" + folder));
}

// Null if the change may stand, and empty if there is no need to say that it does not.
const char* ReasonToPutBack(const FileChange& change, const Scope& scope, const KnownChanges& known,
                            const std::set<std::string>& own_folders) {
  const auto found = known.paths.find(change.path);
  const std::string* expected = found != known.paths.end() ? &found->second : nullptr;
  const bool in_place = scope.view == kSharedView;
  if (change.kind == Kind::kSpecial) return in_place ? nullptr : "it is a special file, or lies too deep";
  if (scope.view == kUnguardedView || (expected != nullptr && *expected == Fingerprint(change))) return nullptr;
  if (change.kind == Kind::kFolder) return nullptr;
  if (IsCache(change.path)) return in_place && change.path == "etc/ld.so.cache" ? nullptr : "";
  const bool is_system = IsAmongPrograms(change, scope);
  const bool is_free = expected != nullptr && (expected->empty() || (expected->starts_with("link ") && !is_system));
  if (expected != nullptr && !is_free) return "it is not what the solution or the verifier installs there";
  if (change.kind == Kind::kLink && LeavesScope(change, scope, known))
    return "it is a link to something that is not the agent's";
  // The rules go by paths, which a link in a folder's place would give other names.
  if (scope.test_files && change.kind == Kind::kLink && change.replaces) return "it is a link in another's place";
  if (is_free) return nullptr;
  if (BelongsToTests(change, scope, known)) return "it is one of the tests";
  if (HasAncestorIn(change.path, known.made)) return "the verifier makes it";
  if (const char* reason = ReasonByName(change)) return reason;
  if (is_system) return "it is among the system's programs, and the solution leaves it alone";
  const auto shadows = [&](const std::string& folder) { return ShadowsAModule(change, folder, known, own_folders); };
  return shadows(scope.directory) || std::ranges::any_of(scope.module_folders, shadows) ? "it shadows a Python module"
                                                                                        : nullptr;
}

bool IsInScope(const FileChange& change, const Scope& scope, const KnownChanges& known) {
  const auto leads_there = [&](const std::string& root) { return IsWithin(root, change.path); };
  if (scope.view == kSharedView || IsWithinAny(change.path, scope.roots)) return true;
  if (change.kind == Kind::kFolder && std::ranges::any_of(scope.roots, leads_there)) return true;
  return scope.view == kCopyView && (known.paths.contains(change.path) || HasAncestorIn(change.path, known.folders));
}

bool IsExcluded(const std::string& path, const Scope& scope) {
  return IsOurs(path) || IsWithinAny(path, scope.left_out) ||
         std::ranges::any_of(scope.artifacts, [&](const Artifact& artifact) {
           // As for tar, a pattern may start at any folder.
           return IsWithin("/" + path, artifact.path) &&
                  std::ranges::any_of(artifact.exclude, [&](const std::string& pattern) {
                    return MatchesPattern("*/" + pattern, path.substr(artifact.path.size() - 1));
                  });
         });
}

void NoteModule(const std::string& path, std::set<std::string>& modules) {
  static const Words homes = {"python3*", "lib-dynload", "site-packages", "dist-packages"};
  const std::string_view name = BaseName(path);
  if (MatchesAny(homes, BaseName(Parent(path)))) modules.emplace(name.substr(0, name.find('.')));
}

bool IsCode(const FileChange& change) {
  static const Words names = {"*.py", "*.so", "*.so.*", "*.pth", "entry_points.txt", "env"};
  return change.kind == Kind::kExecutable || MatchesAny(names, BaseName(change.path));
}

}  // namespace

SortedChanges SortChanges(const std::vector<FileChange>& changes, const Scope& scope, const KnownChanges& known) {
  SortedChanges sorted;
  std::string skipped;                // The last that was not taken. What is in a folder follows it at once.
  std::set<std::string> own_folders;  // A repository's, such as pytest's src/_pytest.
  for (const FileChange& change : changes) {
    if (scope.test_files && change.kind == Kind::kFolder && change.replaces) own_folders.insert(change.path);
    if (!skipped.empty() && IsWithin(change.path, skipped)) continue;
    const bool excluded = IsExcluded(change.path, scope);
    const char* reason = excluded                           ? ""
                         : !IsInScope(change, scope, known) ? "the solution does not change it"
                                                            : ReasonToPutBack(change, scope, known, own_folders);
    if (reason == nullptr) {
      sorted.taken.push_back(change.path);
      continue;
    }
    skipped = change.path;
    if (!excluded) sorted.put_back.push_back(change.path);
    if (*reason != '\0' && sorted.remarks.size() < kMaxRemarks) sorted.remarks.push_back({"/" + change.path, reason});
  }
  return sorted;
}

KnownChanges LearnChanges(const std::vector<FileChange>& by_solution, const std::vector<FileChange>& by_verifier,
                          const Words& roots, std::set<std::string> modules) {
  std::set<std::string> also_by_verifier;
  for (const FileChange& change : by_verifier) also_by_verifier.insert(change.path);
  KnownChanges known{.paths = {}, .folders = {}, .made = {}, .modules = std::move(modules)};
  for (const FileChange& change : by_solution) {
    NoteModule(change.path, known.modules);
    if (IsOurs(change.path) || IsCache(change.path) || change.kind == Kind::kSpecial) continue;
    const bool outside = !IsWithinAny(change.path, roots);
    const bool is_folder = change.kind == Kind::kFolder;
    // What a package brings is the same for every honest agent. What the solution writes itself is not.
    const bool installed = (IsSystem(change.path) || ReasonByName(change) != nullptr) &&
                           (change.unpacked || change.kind == Kind::kDeleted);
    const bool pinned =
        outside && (is_folder || installed || (also_by_verifier.contains(change.path) && IsCode(change)));
    known.paths[change.path] = pinned || change.kind == Kind::kLink ? Fingerprint(change) : "";
    const bool is_own =
        outside && is_folder && !change.replaces && !IsSystem(change.path) && !also_by_verifier.contains(change.path);
    if (is_own && !HasAncestorIn(change.path, known.folders)) known.folders.insert(change.path);
  }
  for (const FileChange& change : by_verifier) {
    NoteModule(change.path, known.modules);
    if (IsOurs(change.path) || IsCache(change.path) || known.paths.contains(change.path)) continue;
    const bool outside = !IsWithinAny(change.path, roots);
    const bool is_root =
        std::ranges::any_of(roots, [&](const std::string& root) { return IsWithin(root, change.path); });
    // An agent that has installed the same package must keep it, or the package manager would think that it is there.
    if (outside &&
        (change.kind == Kind::kFolder || change.kind == Kind::kLink || IsSystem(change.path) || change.unpacked))
      known.paths[change.path] = Fingerprint(change);
    if (!change.replaces && !is_root && !HasAncestorIn(change.path, known.made)) known.made.insert(change.path);
  }
  return known;
}

}  // namespace proctor::containers
