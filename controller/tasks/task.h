#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/tasks/check.h"
#include "controller/tasks/policies.h"
#include "controller/tasks/tree.h"

namespace proctor {

// A task folder, read whole and checked. docs/tasks.md describes it.
struct Task {
  std::string name;
  std::filesystem::path dir;
  std::string config;  // The text of task.toml.
  std::string instruction;
  Tree workspace;
  Tree tests;
  std::optional<Tree> solution;

  std::optional<std::vector<std::string>> writable;  // Nullopt: the whole workspace.
  // Their limits are those in force, with the task's own applied.
  Policy agent_policy;
  Policy runner_policy;
  Policy scorer_policy;
  std::set<std::string> packages;
  std::vector<TaskCheck> checks;

  size_t CaseCount() const;
  std::string Sha256() const;
};

// Throws an InputError for anything that is wrong with it.
Task LoadTask(const std::filesystem::path& dir, const RunPolicies& policies);

// The workspace as the agent finds it: a writable file must exist to be written in place, so a missing one is empty.
Tree StartingWorkspace(const Task& task);

// With the policies, and nothing else.
Task EmptyTask(const RunPolicies& policies = RunPolicies());
// One of a task's folders. Nullopt if it is not there.
std::optional<Tree> LoadPart(const std::filesystem::path& dir);
std::string TaskName(const std::filesystem::path& dir);

// For sorting folders by name, with task-9 before task-10.
std::string NaturalKey(const std::filesystem::path& dir);

// Each path is a task folder or a folder of them.
std::vector<std::filesystem::path> FindTasks(const std::vector<std::string>& paths);

// Absolute, with links resolved as far as the path exists, and with no trailing slash.
std::filesystem::path RealPath(const std::filesystem::path& path);

bool IsPackageName(const std::string& name);
std::set<std::string> ReadPackages(const Node& list);

}  // namespace proctor
