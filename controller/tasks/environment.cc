#include "controller/tasks/environment.h"

#include <algorithm>

#include "common/model/api.h"
#include "common/text/text.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

constexpr size_t kMaxPins = 500;
constexpr size_t kMaxVariableBytes = size_t{32} << 10;

using PinFunction = std::string (*)(const std::string&);

std::vector<std::string> ReadPins(const Node& list, PinFunction problem_of, PinFunction name_of, Task& task) {
  std::vector<std::string> pins = list.Strings();
  if (pins.size() > kMaxPins) list.Reject(fmt::format("more than {} pins", kMaxPins));
  std::set<std::string> names;
  for (const Node& item : list.Items()) {
    const std::string& pin = item.String();
    if (const std::string problem = problem_of(pin); !problem.empty()) item.Reject(problem);
    if (!names.insert(name_of(pin)).second) item.Reject(fmt::format("{} is pinned twice", name_of(pin)));
    task.pin_places[pin] = item.Place();
  }
  return pins;
}

bool IsReservedVariable(const std::string& name) {
  const auto is_its = [&](const Provider& provider) {
    return name == provider.base_url_variable || name == provider.litellm_variable ||
           std::ranges::any_of(provider.key_variables, [&](const char* key) { return key != nullptr && name == key; });
  };
  return name.starts_with("PROCTOR_") || std::ranges::any_of(kProviders, is_its);
}

void AddSearchPath(VariableMap& variables, const char* name, std::vector<std::string> folders, const Policy& policy) {
  if (const auto own = variables.find(name); own != variables.end()) folders.insert(folders.begin(), own->second);
  if (folders.empty()) return;
  if (const auto usual = policy.environment.find(name); usual != policy.environment.end())
    folders.push_back(usual->second);
  std::erase(folders, "");  // It would stand for the current folder.
  variables[name] = Join(folders, ":");
}

}  // namespace

VariableMap ReadVariableTable(const Node& table) {
  VariableMap variables;
  for (const Node& variable : table.Members()) {
    const std::string& name = variable.key;
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        LowerCase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      variable.Reject(fmt::format("'{}' is not a variable name", Printable(name, 100)));
    }
    if (IsReservedVariable(name)) variable.Reject(fmt::format("{} is for Proctor to set", name));
    const std::string& value = variables[name] = variable.String();
    if (name.size() + value.size() > kMaxVariableBytes || value.find('\0') != std::string::npos)
      variable.Reject(fmt::format("a variable may have {} KiB, and no NUL", kMaxVariableBytes >> 10));
  }
  return variables;
}

void ReadLibrariesAndVariables(const Node& table, Task& task) {
  if (const Node* list = table.Find("pip")) task.pip = ReadPins(*list, PipPinProblem, PipName, task);
  if (const Node* list = table.Find("npm")) task.npm = ReadPins(*list, NpmPinProblem, NpmName, task);
  if (const Node* list = table.Find("npm_ignore_scripts")) task.npm_ignore_scripts = list->Strings();
  if (const Node* variables = table.Find("variables")) task.variables = ReadVariableTable(*variables);
  if (!task.npm.empty()) task.packages.insert("nodejs");
}

VariableMap TaskVariables(const Task& task, const Policy& policy) {
  std::vector<std::string> python;
  std::vector<std::string> node;
  std::vector<std::string> programs;
  if (!task.pip.empty()) programs.push_back(python.emplace_back(kPipDir) + "/bin");
  if (!task.npm.empty()) programs.push_back(node.emplace_back(kNpmDir) + "/.bin");
  VariableMap variables = task.variables;
  AddSearchPath(variables, "PYTHONPATH", python, policy);
  AddSearchPath(variables, "NODE_PATH", node, policy);
  AddSearchPath(variables, "PATH", programs, policy);
  if (task.prepared && !task.container) variables.merge(task.prepared->images.at(containers::kMainImage).Variables());
  return variables;
}

std::vector<std::string> WithoutTaskPaths(const Task& task, std::vector<std::string> argv) {
  if (!task.variables.contains("PATH") && !task.variables.contains("PYTHONPATH")) return argv;
  Task pinned;
  pinned.pip = task.pip;
  pinned.npm = task.npm;
  pinned.prepared = task.prepared;
  VariableMap paths = TaskVariables(pinned, task.runner_policy);
  paths.insert(task.runner_policy.environment.begin(), task.runner_policy.environment.end());
  const auto own = task.variables.find("PYTHONPATH");
  argv.insert(argv.begin(), {"/usr/bin/env", "PATH=" + paths["PATH"], "PYTHONPATH=" + paths["PYTHONPATH"],
                             "PROCTOR_PYTHONPATH=" + (own != task.variables.end() ? own->second : "")});
  return argv;
}

VariableMap ScorerVariables(const Task& task) {
  return task.pip.empty() ? VariableMap() : VariableMap{{"PYTHONPATH", kPipDir}};
}

}  // namespace proctor
