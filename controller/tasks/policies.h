#pragma once

#include <string>

#include "common/host/tree.h"
#include "common/policy/policy.h"

namespace proctor {

// The policies that a run's tasks start from.
struct RunPolicies {
  // Each is a shipped name or a file. An empty one is the shipped policy of that role.
  explicit RunPolicies(const std::string& agent_source = "", const std::string& runner_source = "", bool trust = false);

  // For `agent.policy` in a task.toml.
  Policy ForTask(const Node& node, const std::filesystem::path& path) const;

  Policy agent;
  Policy runner;
  Policy scorer;
  bool agent_is_shipped;
  bool trust_tasks;
};

// As a policy's "arguments" has them.
Json ArgumentRulesJson(const std::map<std::string, ArgumentRules>& arguments);
// The same policy as one file, with `extends` and groups written out.
std::string FlatText(const Policy& policy);
// Gives it that text if it extends another.
Policy Standalone(Policy policy);
// The same policy for an image's root user: without the shipped mounts and variables, which the image replaces, and
// with the calls that ordinary work as root needs.
Policy ForImages(Policy policy);
// The text that it had before the shipped agent had "pts", if it is that policy or extends it.
std::string TextWithoutTerminals(const Policy& policy);

// Those below /workspace, with their paths relative to it.
std::vector<std::pair<std::string, const Decoy*>> WorkspaceDecoys(const Policy& policy);
// Refuses a decoy that would take the place of one of the workspace's files.
void CheckDecoys(const Policy& policy, const Tree& workspace, const std::filesystem::path& task_dir);
// Takes the decoys, and the folders that were made only for them, out of what an agent left.
void RemoveDecoys(const Policy& policy, const Tree& start, Tree& result);

}  // namespace proctor
