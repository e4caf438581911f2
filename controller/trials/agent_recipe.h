#pragma once

#include "controller/libraries/fetch.h"
#include "controller/tasks/task.h"

namespace proctor {

// How to fetch and start somebody else's agent: one of the files in share/proctor/agents. docs/agents.md has the keys.
struct AgentRecipe {
  std::string name;
  std::string sha256;  // Of the file.
  Registry registry = Registry::kNpm;
  std::string package;
  std::string version;
  std::vector<std::string> with;  // Further pins.
  std::vector<std::string> providers;
  std::set<std::string> packages;  // Debian's.
  int64_t node = 0;                // The oldest major version that will do. 0 if it needs none.
  int64_t memory_mb = 0;           // What the agent itself takes, beside the task's work.
  int64_t processes = 0;
  std::string command;
  VariableMap variables;

  // Each throws an InputError.
  void SetVersion(const std::string& wanted);
  void RequireProviderOf(const std::string& model) const;
  Fetched FetchFor(const Platform& platform) const;

 private:
  std::string Pin() const;
};

std::vector<std::string> AgentRecipeNames();
AgentRecipe LoadAgentRecipe(const std::string& name);

}  // namespace proctor
