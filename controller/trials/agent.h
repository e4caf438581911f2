#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/trials/agent_recipe.h"

namespace proctor {

// Where a trial's submission comes from.
struct Agent {
  std::string name;                    // As --agent takes it, or "submission".
  std::vector<std::string> argv = {};  // Empty for "submission", which runs nothing.
  bool sees_solution = false;          // At kSolutionDir.
  bool may_use_model = false;
  bool built_in = false;                          // Then it needs one.
  std::optional<StagedFolder> folder = {};        // At kAgentDir.
  std::map<std::string, std::string> binds = {};  // A path in its sandbox, and its source on the machine.
  VariableMap variables = {};
  std::optional<AgentRecipe> recipe = {};  // Then it needs a model too, and its folder is what was fetched.
  std::set<std::string> fetched = {};      // The pins of all that is in that folder.
  bool landlock_canary = false;
  Tree overlay = {};                   // For "submission".
  std::optional<Tree> whole = {};      // For "bundle": in place of the workspace.
  std::vector<Dropped> left_out = {};  // Special files in its folder.
};

inline constexpr const char* kSolutionDir = "/solution";
inline constexpr const char* kAgentDir = "/agent";

// The command for one of the Python scripts that sandboxes see.
std::vector<std::string> RunnerScript(const char* name, const std::vector<std::string>& args);
std::vector<std::string> ServeModules(const char* role, std::vector<std::string> modules);

// A recipe's name may be followed by @VERSION.
Agent NamedAgent(const std::string& name);
// The same agent, with the task's libraries and variables. Its own variables win.
Agent AgentForTask(Agent agent, const Task& task);
Agent SubmissionFolder(const std::filesystem::path& dir);

}  // namespace proctor
