#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/host/tree.h"
#include "controller/tasks/check.h"
#include "controller/tasks/container_task.h"
#include "controller/tasks/policies.h"
#include "controller/tasks/prepared.h"

namespace proctor {

using VariableMap = std::map<std::string, std::string>;

// A task folder, read whole and checked. docs/tasks.md describes it.
struct Task {
  std::string name;
  std::filesystem::path dir;
  std::string config;  // The text of task.toml.
  std::string instruction;
  Tree workspace;
  Tree tests;
  std::optional<Tree> solution;
  std::vector<std::string> solution_deletes;  // Before its files are laid over the workspace.

  std::optional<std::vector<std::string>> writable;  // Nullopt: the whole workspace.
  // Their limits are those in force, with the task's own applied.
  Policy agent_policy;
  Policy runner_policy;
  Policy scorer_policy;
  std::set<std::string> packages;
  std::vector<std::string> pip;  // Pins.
  std::vector<std::string> npm;
  std::vector<std::string> npm_ignore_scripts;    // The libraries that do without their install scripts.
  std::map<std::string, std::string> pin_places;  // By pin: "file:line".
  VariableMap variables;
  std::vector<TaskCheck> checks;

  std::optional<containers::Definition> container;  // Of a Harbor, Terminal-Bench or SWE-bench task. It has one check.
  std::map<std::string, ImageSource> image_sources;
  std::string environment_sha256;                        // Of a native task's environment/, if it is built.
  std::shared_ptr<const containers::Prepared> prepared;  // Null until UsePreparation(), and without images.

  // Empty until InstallLibraries().
  std::set<std::filesystem::path> folders;           // Staged ones, which its machine must have.
  std::map<std::string, std::string> library_binds;  // A path in sandboxes, and its source on the machine.
  Json libraries;                                    // For the evidence.

  // With those of all steps, for a reader.
  std::string WholeInstruction() const;
  size_t CaseCount() const;
  bool HasCommandCheck() const;
  bool IsSweBench() const { return container && container->swebench; }
  bool HasVerifier() const { return container && !container->swebench && !container->steps.empty(); }
  std::string Sha256() const;
};

// Throws an InputError for anything that is wrong with it. `values` are those of --env.
Task LoadTask(const std::filesystem::path& dir, const RunPolicies& policies, const VariableMap& values = {});

// The workspace as the agent finds it: a writable file that the task lacks is there, and empty.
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

bool IsPackageName(const std::string& name);
std::set<std::string> ReadPackages(const Node& list);

}  // namespace proctor
