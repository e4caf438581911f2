#include "controller/tasks/check.h"

#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "common/wire/command_plan.h"
#include "controller/tasks/task.h"

namespace proctor {
namespace {

constexpr double kDefaultTimeoutSec = 10;
constexpr double kDefaultBuildTimeoutSec = 300;
constexpr double kDefaultMutantTimeoutSec = 60;
constexpr double kDefaultCommandTimeoutSec = 300;  // A build may come before the first test.
constexpr size_t kMaxMutants = 200;                // A scorer names one in a byte.
constexpr size_t kMaxListBytes = 16'384;           // The lists of a check travel as command-line arguments.

std::vector<std::string> ShortList(const Node& node) {
  std::vector<std::string> words = node.Strings();
  if (Join(words, " ").size() > kMaxListBytes) {
    node.Reject(fmt::format("'{}' is longer than {} bytes", node.key, kMaxListBytes));
  }
  return words;
}

std::vector<std::string> Argv(const Node& node) {
  if (std::holds_alternative<std::string>(node.value)) {
    node.Reject(fmt::format(R"('{}' must be a list such as ["make", "all"], not a shell line)", node.key));
  }
  std::vector<std::string> argv = ShortList(node);
  if (argv.empty() || argv[0].empty()) node.Reject(fmt::format("'{}' must name a program", node.key));
  return argv;
}

std::string ModuleName(const Node& node) {
  const std::string& name = node.String();
  if (!IsPythonName(name) || name.ends_with(".py")) {
    node.Reject(
        fmt::format("'{}' is not a module name; write it as Python imports it, such as 'package.module'", name));
  }
  return name;
}

// Returns the path relative to tests/, whether or not it was written with that prefix.
std::string HiddenFile(const Node& node, const Tree& tests, bool may_be_folder = false) {
  const std::string given = ReadRelativePath(node);
  if (may_be_folder && given == "tests") return ".";
  std::string path = given.starts_with("tests/") ? given.substr(given.find('/') + 1) : given;
  if (const auto found = tests.find(path); found != tests.end()) {
    if (!found->second.IsFile() && !(may_be_folder && found->second.kind == EntryKind::kDirectory))
      node.Reject(fmt::format("'{}' is not a regular file", given));
    return path;
  }
  std::vector<std::string> known;
  for (const auto& [name, entry] : tests) {
    if (entry.IsFile() && known.size() < 1000) known.push_back("tests/" + name);
  }
  node.Reject(
      fmt::format("there is no file '{}' in the task's tests/ folder{}", path, Suggest("tests/" + path, known)));
}

template <typename Reader>
void ReadCases(const Node& table, const Tree& tests, const std::filesystem::path& dir, Reader read, TaskCheck& check) {
  const std::string path = HiddenFile(table.Get("cases"), tests);
  check.plan.files = {path};
  std::istringstream in(tests.at(path).data());
  const std::string file = dir / "tests" / path;
  std::vector<std::pair<size_t, size_t>> lines;  // Each with its case's index.
  read(in, file, [&](const auto& item) {
    lines.emplace_back(item.line, check.cases.size());
    check.cases.push_back(item.name);
  });
  const auto name = [&](const std::pair<size_t, size_t>& line) -> const std::string& {
    return check.cases[line.second];
  };
  std::ranges::stable_sort(lines, {}, name);
  if (const auto twin = std::ranges::adjacent_find(lines, {}, name); twin != lines.end()) {
    Reject("{}:{}: the name '{}' is already used on line {}", file, twin[1].first, Printable(name(*twin)), twin->first);
  }
}

const Node& FilledList(const Node& table, const char* key) {
  const Node& list = table.Get(key);
  if (ShortList(list).empty()) list.Reject(fmt::format("'{}' must not be empty", key));
  return list;
}

void ReadSuite(const Node& table, const Tree& tests, TaskCheck& check) {
  const Node* framework = table.Find("framework");
  const bool plain = framework != nullptr && framework->OneOf({"pytest", "unittest", "plain"}) == "plain";
  check.plan.framework = plain ? "plain" : "pytest";  // Which runs unittest's tests too.
  for (const Node& file : FilledList(table, "files").Items()) {
    std::string path = HiddenFile(file, tests, /*may_be_folder=*/!plain);
    if (std::ranges::count(check.plan.files, path) != 0) file.Reject(fmt::format("'{}' is listed twice", path));
    if (!plain && !path.ends_with(".py") && path != "." && tests.at(path).IsFile())
      file.Reject(fmt::format("'{}' is neither a Python file nor a folder", path));
    if (plain) check.cases.push_back("tests/" + path);
    check.plan.files.push_back(std::move(path));
  }
  for (const Node& module : FilledList(table, "modules").Items()) check.plan.modules.push_back(ModuleName(module));
  if (const Node* args = table.Find("args")) check.plan.args = ShortList(*args);
  if (const Node* data = table.Find("plain_data"); data != nullptr && data->Bool()) {
    if (!plain) data->Reject(R"('plain_data' needs framework = "plain")");
    Collection nothing_allowed;
    for (const std::string& file : check.plan.files) nothing_allowed.cases.push_back({file, {}});
    check.collection = DumpJson(nothing_allowed);
  }
}

// Returns its path within the task's tests.
std::string MutantsFolder(const Node& node, Task& task) {
  const std::string given = ReadRelativePath(node);
  if (IsWithin(given, "workspace") || IsWithin(given, "solution"))
    node.Reject("the mutants must lie in tests/, or beside it");
  if (!IsWithin(given, "tests") && !task.tests.contains(given)) {
    for (auto& [path, entry] : LoadPart(task.dir / given).value_or(Tree()))
      Put(task.tests, Join({given, path}, "/"), std::move(entry));
  }
  return HiddenFile(node, task.tests, /*may_be_folder=*/true);
}

void AddToMutant(const Node& node, const std::string& path, const TreeEntry& entry, const Task& task,
                 TaskCheck& check) {
  const std::string shown = fmt::format("'{}' of the mutant '{}'", path, check.cases.back());
  const auto holds = [&](const std::string& own) { return IsWithin(path, own); };
  if (entry.IsFile() && std::ranges::any_of(check.own_files, holds))
    node.Reject(shown + " would replace one of the agent's 'files'");
  const Tree& original = task.solution.value().contains(path) ? *task.solution : task.workspace;
  const auto found = original.find(path);
  if (entry.kind == EntryKind::kLink || (found != original.end() && (found->second.IsFile() != entry.IsFile() ||
                                                                     found->second.kind == EntryKind::kLink))) {
    node.Reject(shown + " is a link, or is of another kind than in the solution");
  }
  check.mutants.back()[path] = entry;
}

void ReadMutants(const Node& table, Task& task, TaskCheck& check) {
  if (!task.solution) table.Reject("a 'mutants' check needs a solution/ folder, on which the agent's tests must pass");
  check.command = Argv(table.Get("command"));
  for (const Node& file : FilledList(table, "files").Items()) check.own_files.push_back(ReadRelativePath(file));
  if (table.Find("modules") != nullptr) {
    for (const Node& module : FilledList(table, "modules").Items()) check.plan.modules.push_back(ModuleName(module));
  }
  const Node& folder = table.Get("mutants");
  check.mutants_dir = MutantsFolder(folder, task);
  const std::string prefix = check.mutants_dir == "." ? "" : check.mutants_dir + "/";
  for (const auto& [path, entry] : task.tests) {
    if (!path.starts_with(prefix) || entry.kind != EntryKind::kDirectory ||
        path.find('/', prefix.size()) != std::string::npos)
      continue;
    check.cases.push_back(path.substr(prefix.size()));
    check.mutants.emplace_back();
    for (auto item = task.tests.upper_bound(path + "/"); item != task.tests.end() && IsWithin(item->first, path);
         ++item) {
      AddToMutant(folder, item->first.substr(path.size() + 1), item->second, task, check);
    }
    if (check.mutants.back().empty()) folder.Reject(fmt::format("the mutant '{}' has no files", check.cases.back()));
  }
  check.plan.mutants = check.mutants.size();
  if (check.mutants.empty() || check.mutants.size() > kMaxMutants) {
    folder.Reject(fmt::format("'{}' must have 1 to {} subfolders, one for each mutant", folder.String(), kMaxMutants));
  }
  const Node* repeats = table.Find("repeats");
  check.plan.repeats = repeats != nullptr ? static_cast<size_t>(repeats->Integer(1, 100)) : 3;
}

void ReadListedTests(const Node& table, TaskCheck& check) {
  std::set<std::string> seen;
  for (const char* key : {"fail_to_pass", "pass_to_pass"}) {
    const Node* list = table.Find(key);
    if (list == nullptr) continue;
    if (check.plan.report == "exit") list->Reject(R"(with report = "exit" there are no tests to name)");
    for (const Node& item : list->Items()) {
      if (item.String().empty()) item.Reject("a test's name must not be empty");
      if (!seen.insert(JunitKey(item.String())).second)
        item.Reject(fmt::format("'{}' is listed twice", Printable(item.String(), 200)));
      check.tests.listed.push_back(item.String());
    }
  }
  const Node* given = table.Find("fail_to_pass") != nullptr ? table.Find("fail_to_pass") : table.Find("pass_to_pass");
  if (given != nullptr && seen.empty()) given->Reject("fail_to_pass and pass_to_pass name no test");
}

void ReadCommand(const Node& table, const Task& task, TaskCheck& check) {
  CommandTests& tests = check.tests;
  check.command = Argv(table.Get("command"));
  check.plan.report = table.Get("report").OneOf({"junit", "tap", "exit"});
  if (const Node* into = table.Find("into")) {
    tests.into = into->String() == "." || into->String() == "./" ? "." : ReadRelativePath(*into);
    if (IsWithin(tests.into, ".git")) into->Reject("the tests cannot go into .git");
  }
  for (const auto& [path, entry] : task.tests) {
    if (!IsWithinPathLimits(tests.PlaceOf(path)))
      table.Reject(fmt::format("tests/{} is too deep or too long to lie in {}", Printable(path, 200), tests.into));
  }
  for (const auto& [key, paths] :
       {std::pair{"deleted", &tests.deleted}, std::pair{"put_back", &tests.put_back}, std::pair{"keep", &tests.keep}}) {
    if (const Node* list = table.Find(key)) *paths = ReadRelativePaths(*list);
  }
  ReadListedTests(table, check);
  if (!task.solution && tests.listed.empty() && check.plan.report != "exit")
    table.Reject("a 'command' check takes its cases from a solution/ folder, or from fail_to_pass and pass_to_pass");
  tests.as_one = table.Find("as_one") != nullptr && table.Get("as_one").Bool() && check.plan.report != "exit";
  if (tests.as_one) check.cases = {"all tests"};
  if (check.plan.report == "exit") check.cases = {TestName(Join(check.command, " "))};
}

}  // namespace

std::string ReadRelativePath(const Node& node) {
  std::string path = node.String();
  if (path.starts_with("./")) path.erase(0, 2);
  if (path.ends_with('/')) path.pop_back();
  if (!IsPlainRelativePath(path) || path.size() > kMaxPathBytes) {
    node.Reject(fmt::format("'{}' must be a relative path with no '..'", Printable(node.String(), 200)));
  }
  return path;
}

std::vector<std::string> ReadRelativePaths(const Node& list) {
  std::vector<std::string> paths;
  std::ranges::transform(list.Items(), std::back_inserter(paths), ReadRelativePath);
  return paths;
}

TaskCheck ReadCheck(const Node& table, Task& task) {
  const Tree& tests = task.tests;
  const std::filesystem::path& dir = task.dir;
  if (table.Find("kind") == nullptr) {  // So that a misspelt "kind" gets its suggestion.
    table.AllowKeys(
        {"kind",      "timeout_sec", "module",    "cases",        "command",      "build",    "build_timeout_sec",
         "files",     "modules",     "framework", "args",         "as_one",       "mutants",  "repeats",
         "report",    "into",        "deleted",   "fail_to_pass", "pass_to_pass", "put_back", "keep",
         "plain_data"});
  }
  TaskCheck check;
  check.plan.kind = table.Get("kind").OneOf({"call", "stdio", "suite", "mutants", "command"});
  const auto seconds = [&](const char* key, double otherwise) {
    const Node* node = table.Find(key);
    return node != nullptr ? node->Number(0.01, kMaxSeconds) : otherwise;
  };
  check.plan.timeout_sec = seconds("timeout_sec", check.plan.kind == "mutants" ? kDefaultMutantTimeoutSec
                                                  : check.IsCommand()          ? kDefaultCommandTimeoutSec
                                                                               : kDefaultTimeoutSec);
  if (check.plan.kind == "call") {
    table.AllowKeys({"kind", "timeout_sec", "module", "cases", "as_one"});
    check.plan.modules = {ModuleName(table.Get("module"))};
    ReadCases(table, tests, dir, ReadCallCases, check);
    check.plan.as_one = table.Find("as_one") != nullptr && table.Get("as_one").Bool();
    if (check.plan.as_one) check.cases = {"tests/" + check.plan.files[0]};
  } else if (check.plan.kind == "stdio") {
    table.AllowKeys({"kind", "timeout_sec", "command", "cases", "build", "build_timeout_sec"});
    check.command = Argv(table.Get("command"));
    if (const Node* build = table.Find("build")) {
      check.build = Argv(*build);
      check.plan.build_timeout_sec = seconds("build_timeout_sec", kDefaultBuildTimeoutSec);
    }
    ReadCases(table, tests, dir, ReadStdioCases, check);
  } else if (check.plan.kind == "suite") {
    table.AllowKeys({"kind", "timeout_sec", "files", "modules", "framework", "args", "plain_data"});
    ReadSuite(table, tests, check);
  } else if (check.IsCommand()) {
    table.AllowKeys({"kind", "timeout_sec", "command", "report", "into", "deleted", "as_one", "fail_to_pass",
                     "pass_to_pass", "put_back", "keep"});
    ReadCommand(table, task, check);
  } else {
    table.AllowKeys({"kind", "timeout_sec", "files", "command", "modules", "mutants", "repeats"});
    ReadMutants(table, task, check);
  }
  return check;
}

}  // namespace proctor
