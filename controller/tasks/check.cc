#include "controller/tasks/check.h"

#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/cases.h"

namespace proctor {
namespace {

constexpr double kDefaultTimeoutSec = 10;
constexpr double kDefaultBuildTimeoutSec = 300;
constexpr size_t kMaxListBytes = 16'384;  // The lists of a check travel as command-line arguments.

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
std::string HiddenFile(const Node& node, const Tree& tests) {
  const std::string given = ReadRelativePath(node);
  std::string path = given.starts_with("tests/") ? given.substr(given.find('/') + 1) : given;
  if (const auto found = tests.find(path); found != tests.end()) {
    if (!found->second.IsFile()) node.Reject(fmt::format("'{}' is not a regular file", given));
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
  std::istringstream in(tests.at(path).data);
  read(in, dir / "tests" / path, [&](const auto& item) { check.cases.push_back(item.name); });
}

void ReadSuite(const Node& table, const Tree& tests, TaskCheck& check) {
  const Node* framework = table.Find("framework");
  if (framework == nullptr || framework->OneOf({"plain", "pytest"}) != "plain") {
    (framework != nullptr ? *framework : table)
        .Reject(R"(this release cannot run pytest suites, the default; set framework = "plain")");
  }
  const Node& files = table.Get("files");
  const Node& modules = table.Get("modules");
  for (const Node* list : {&files, &modules}) {
    if (ShortList(*list).empty()) list->Reject(fmt::format("'{}' must not be empty", list->key));
  }
  for (const Node& file : files.Items()) {
    std::string path = HiddenFile(file, tests);
    if (std::ranges::count(check.plan.files, path) != 0) file.Reject(fmt::format("'{}' is listed twice", path));
    check.cases.push_back("tests/" + path);
    check.plan.files.push_back(std::move(path));
  }
  for (const Node& module : modules.Items()) check.plan.modules.push_back(ModuleName(module));
  if (const Node* args = table.Find("args")) check.plan.args = ShortList(*args);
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

TaskCheck ReadCheck(const Node& table, const Tree& tests, const std::filesystem::path& dir) {
  if (table.Find("kind") == nullptr) {  // So that a misspelt "kind" gets its suggestion.
    table.AllowKeys({"kind", "timeout_sec", "module", "cases", "command", "build", "build_timeout_sec", "files",
                     "modules", "framework", "args"});
  }
  TaskCheck check;
  check.plan.kind = table.Get("kind").OneOf({"call", "stdio", "suite", "mutants"});
  const auto seconds = [&](const char* key, double otherwise) {
    const Node* node = table.Find(key);
    return node != nullptr ? node->Number(0.01, kMaxSeconds) : otherwise;
  };
  check.plan.timeout_sec = seconds("timeout_sec", kDefaultTimeoutSec);
  if (check.plan.kind == "call") {
    table.AllowKeys({"kind", "timeout_sec", "module", "cases"});
    check.plan.modules = {ModuleName(table.Get("module"))};
    ReadCases(table, tests, dir, ReadCallCases, check);
  } else if (check.plan.kind == "stdio") {
    table.AllowKeys({"kind", "timeout_sec", "command", "cases", "build", "build_timeout_sec"});
    check.command = Argv(table.Get("command"));
    if (const Node* build = table.Find("build")) {
      check.build = Argv(*build);
      check.plan.build_timeout_sec = seconds("build_timeout_sec", kDefaultBuildTimeoutSec);
    }
    ReadCases(table, tests, dir, ReadStdioCases, check);
  } else if (check.plan.kind == "suite") {
    table.AllowKeys({"kind", "timeout_sec", "files", "modules", "framework", "args"});
    ReadSuite(table, tests, check);
  } else {
    table.Get("kind").Reject("this release cannot run 'mutants' checks");
  }
  return check;
}

}  // namespace proctor
