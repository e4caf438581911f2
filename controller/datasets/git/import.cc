#include "controller/datasets/git/import.h"

#include <algorithm>
#include <regex>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/datasets/dataset.h"
#include "controller/datasets/git/installed_files.h"
#include "controller/datasets/git/pinning.h"
#include "controller/datasets/git/task_file.h"
#include "controller/tasks/pins.h"
#include "controller/tasks/test_files.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

struct FileChanges {
  GitFiles changed;
  std::vector<std::string> deleted;

  bool empty() const { return changed.empty() && deleted.empty(); }
};

struct SplitCommit {
  std::string id;
  std::string parent;
  FileChanges tests = {};
  FileChanges fix = {};
};

bool IsHidden(const GitImportOptions& options, const std::string& path) {
  if (options.hidden.empty()) return !TestFolderOf(Parent(path)).empty() || IsNamedLikeATest(path);
  return std::ranges::any_of(options.hidden, [&](const std::string& pattern) { return MatchesPath(pattern, path); });
}

bool HasFolder(const GitFiles& files, const std::string& folder) {
  const auto below = files.lower_bound(folder + "/");
  return below != files.end() && IsWithin(below->first, folder);
}

SplitCommit SplitChanges(const GitImportOptions& options, const GitRepository& repository, const std::string& id) {
  SplitCommit commit{id, repository.FirstParent(id)};
  const GitFiles before = repository.List(commit.parent);
  const GitFiles after = repository.List(id);
  GitFiles changed = after;
  std::erase_if(changed, [&](const auto& item) {
    const auto& [path, file] = item;
    return file.kind == EntryKind::kDirectory || (before.contains(path) && before.at(path) == file);
  });
  const bool has_no_other_tests = options.hidden.empty() && std::ranges::none_of(changed, [&](const auto& item) {
                                    return IsHidden(options, item.first);
                                  });
  const auto side = [&](const std::string& path) -> FileChanges& {
    return IsHidden(options, path) || (has_no_other_tests && IsNamedJustTest(path)) ? commit.tests : commit.fix;
  };
  for (const auto& [path, file] : changed) side(path).changed[path] = file;
  for (const auto& [path, file] : before) {
    if (after.contains(path)) continue;
    std::string top = path;  // Git has no empty folders.
    while (!Parent(top).empty() && !HasFolder(after, Parent(top))) top = Parent(top);
    std::vector<std::string>& deleted = side(path).deleted;
    if (deleted.empty() || deleted.back() != top) deleted.push_back(top);
  }
  if (commit.tests.changed.empty()) {
    Reject("{}: {:.8} adds or changes no test file, so nothing would check a fix; --hidden names tests of other names",
           options.repository, id);
  }
  if (commit.fix.empty())
    Reject("{}: {:.8} changes only test files, so there is nothing to fix; see --hidden", options.repository, id);
  return commit;
}

// The one folder that holds all the hidden tests, or else ".". A link could lead out of a folder.
std::string CommonTestFolder(const GitFiles& tests) {
  const std::string folder(TestFolderOf(Parent(tests.begin()->first)));
  const auto fits = [&](const auto& item) {
    return IsWithin(item.first, folder) && item.second.kind != EntryKind::kLink;
  };
  return !folder.empty() && std::ranges::all_of(tests, fits) ? folder : ".";
}

void AddPart(Tree& task, const std::string& part, Tree files, size_t prefix_bytes, const std::string& name) {
  for (const std::string& link : EscapingLinks(files)) {
    fmt::print(stderr, "{}: warning: the link {} leads out of the repository, and is left out\n", name,
               Printable(link));
    files.erase(link);
  }
  task[part] = {};
  for (auto& [path, entry] : files) {
    if (path.size() > prefix_bytes) Put(task, part + "/" + path.substr(prefix_bytes), std::move(entry));
  }
}

std::string InstructionFor(const std::string& message, const std::string& line) {
  // Through JSON, which replaces what is not UTF-8.
  return fmt::format(
      "The repository in /workspace needs this change:\n\n{}\n\nMake it. Tests that you cannot see will check it. "
      "This runs those that are there now:\n\n    {}\n",
      Json::parse(DumpJson(message.substr(0, kMaxConfigBytes / 8))).get<std::string>(), line);
}

std::string Listed(const FileChanges& changes) {
  constexpr size_t kShown = 5;
  std::vector<std::string> paths = changes.deleted;
  for (const auto& [path, file] : changes.changed) paths.push_back(path);
  const size_t more = paths.size() - std::min(paths.size(), kShown);
  paths.resize(paths.size() - more);
  return Printable(Join(paths, " ")) + (more == 0 ? "" : fmt::format(" and {} more", more));
}

class Importer {
 public:
  Importer(const GitImportOptions& options, const std::set<std::string>& packages)
      : options_(options), packages_(packages), repository_(options.repository) {}

  const GitRepository& repository() const { return repository_; }

  Tree Convert(const SplitCommit& commit, const std::string& name, std::string& summary) {
    const GitFiles before = repository_.List(commit.parent);
    for (const auto& [path, file] : before) {
      if (file.kind == EntryKind::kDirectory)
        fmt::print(stderr, "{}: warning: the submodule {} stays an empty folder\n", name, Printable(path));
    }
    Tree workspace = repository_.Read(before);
    Tree tests = repository_.Read(commit.tests.changed);
    Tree solution = repository_.Read(commit.fix.changed);
    Tree after = workspace;
    for (const Tree* part : {&solution, &tests}) {
      for (const auto& [path, entry] : *part) Put(after, path, entry);
    }
    TaskFile file = Describe(commit, after);
    workspace.merge(repository_.ShallowClone(commit.parent));
    AddInstalledFiles(after, workspace, file);
    if (const Folder size = Measure(workspace, ""); size.bytes > kMaxTreeBytes || size.entries > kMaxTreeEntries) {
      Reject("{}: with its .git, {:.8} is larger than a workspace can be, which is {} MiB and {} files and folders",
             options_.repository, commit.parent, kMaxTreeBytes >> 20, kMaxTreeEntries);
    }
    Tree task;
    AddPart(task, "workspace", std::move(workspace), 0, name);
    AddPart(task, "solution", std::move(solution), 0, name);
    AddPart(task, "tests", std::move(tests), file.into == "." ? 0 : file.into.size() + 1, name);
    std::erase_if(file.solution_deletes, [&](const std::string& path) { return !task.contains("workspace/" + path); });
    task["task.toml"] = {EntryKind::kFile, file.Text()};
    task["instruction.md"] = {EntryKind::kFile, InstructionFor(repository_.Message(commit.id), file.ShownLine())};
    std::vector<std::string> pins = file.pip;
    pins.insert(pins.end(), file.npm.begin(), file.npm.end());
    summary = fmt::format("hidden: {}; solution: {}; report: {}; libraries: {}", Listed(commit.tests),
                          Listed(commit.fix), file.report, pins.empty() ? "none" : Join(pins, " "));
    if (file.report == "exit") {
      fmt::print(stderr,
                 "{}: warning: only the exit status will count, which code that exits early can fake. If the test "
                 "runner can print TAP or write JUnit XML, ask it to in --test, as with `mocha --reporter tap`\n",
                 name);
    }
    return task;
  }

 private:
  TaskFile Describe(const SplitCommit& commit, const Tree& after) {
    TaskFile file{.repository = repository_.name(),
                  .commit = commit.id,
                  .line = options_.test,
                  .report = options_.report,
                  .into = CommonTestFolder(commit.tests.changed),
                  .test_deletes = commit.tests.deleted,
                  .solution_deletes = commit.fix.deleted,
                  .packages = packages_,
                  .pip = options_.pip,
                  .npm = options_.npm};
    file.FillIn(after);
    if (options_.finds_libraries && file.pip.empty() && !file.python_path.empty()) file.pip = pinner_.PipPins(after);
    if (options_.finds_libraries && file.npm.empty() && file.packages.contains("nodejs"))
      file.npm = pinner_.NpmPins(after, file.line);
    return file;
  }

  const GitImportOptions& options_;
  const std::set<std::string>& packages_;
  GitRepository repository_;
  Pinner pinner_;
};

void CheckOptions(const GitImportOptions& options, const std::set<std::string>& packages, const fs::path& out) {
  if (fs::exists(out) && !fs::is_directory(out)) Reject("{}: not a folder", out.native());
  if (FindInvalidUtf8(options.test) != std::string::npos) Reject("--test: the line is not UTF-8");
  if (std::regex_search(options.test.substr(0, kMaxPathBytes), std::regex(R"((^|[;&|(])\s*python\s)")) &&
      !packages.contains("python-is-python3")) {
    Reject("--test: sandboxes have python3 and no python; write that, or add --packages python-is-python3");
  }
  for (const std::string& pin : options.pip) {
    if (const std::string problem = PipPinProblem(pin); !problem.empty()) Reject("--pip: {}", problem);
  }
  for (const std::string& pin : options.npm) {
    if (const std::string problem = NpmPinProblem(pin); !problem.empty()) Reject("--npm: {}", problem);
  }
}

}  // namespace

std::vector<ImportedCommit> ImportGit(const GitImportOptions& options, const std::set<std::string>& packages,
                                      const fs::path& out) {
  CheckOptions(options, packages, out);
  Importer importer(options, packages);
  std::vector<SplitCommit> commits;
  std::vector<ImportedCommit> imported;
  for (const std::string& revision : options.commits) {
    const std::string id = importer.repository().Resolve(revision);
    if (std::ranges::count(commits, id, &SplitCommit::id) != 0) continue;
    commits.push_back(SplitChanges(options, importer.repository(), id));
    imported.push_back({out / fmt::format("{}-{:.8}", importer.repository().name(), id), id, ""});
    const auto is_python = [](const auto& item) { return item.first.ends_with(".py"); };
    if (options.test.empty() && std::ranges::none_of(commits.back().tests.changed, is_python))
      Reject("{}: {:.8} changes no test in Python; say with --test how to run its tests", options.repository, id);
  }
  for (const bool existing : {true, false}) {  // A clash shows before anything is written.
    for (size_t i = 0; i < commits.size(); ++i) {
      auto& [dir, commit, summary] = imported[i];
      if (fs::exists(dir) == existing) StoreTask(importer.Convert(commits[i], dir.filename(), summary), dir);
    }
  }
  return imported;
}

}  // namespace proctor
