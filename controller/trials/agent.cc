#include "controller/trials/agent.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/wire/scorer_control.h"
#include "controller/tasks/environment.h"

namespace proctor {

std::vector<std::string> RunnerScript(const char* name, const std::vector<std::string>& args) {
  std::vector<std::string> argv = {"python3", "-Bsu", fmt::format("{}/runner/{}", kSandboxHelpersDir, name)};
  argv.insert(argv.end(), args.begin(), args.end());
  return argv;
}

std::vector<std::string> ServeModules(const char* role, std::vector<std::string> modules) {
  modules.insert(modules.begin(), role);
  return RunnerScript("serve_modules.py", modules);
}

Agent NamedAgent(const std::string& name) {
  // A real agent in the real sandbox, so that a solution which `writable` forbids does not pass.
  if (name == "oracle") {
    // Its arguments are what the solution deletes.
    const std::string line = fmt::format(
        R"([ $# = 0 ] || rm -rf -- "$@" && exec cp -RP --remove-destination --preserve=mode {}/. .)", kSolutionDir);
    return {name, {"sh", "-c", line, name}, /*sees_solution=*/true};
  }
  if (name == "nop") return {name, {"true"}};
  if (name.starts_with("cmd:")) {
    const std::string line = name.substr(name.find(':') + 1);
    if (TrimRight(line).empty()) Reject("the agent's command is empty");
    if (FindInvalidUtf8(line) != std::string::npos) Reject("the agent's command is not UTF-8");
    return {.name = name, .argv = {"bash", "-c", line}, .may_use_model = true};
  }
  if (name == "shell" || name == "actions") {
    const std::string program = kSandboxHelpersDir + std::string("/proctor-agent");
    return {.name = name, .argv = {program, name}, .may_use_model = true, .built_in = true};
  }
  std::vector<std::string> known = AgentRecipeNames();
  const std::string bare = name.substr(0, name.find('@'));
  if (std::ranges::count(known, bare) == 0) {
    known.insert(known.end(), {"oracle", "nop", "shell", "actions", "cmd:SHELL LINE"});
    Reject("unknown agent '{}'{}", name, Suggest(name, known));
  }
  AgentRecipe recipe = LoadAgentRecipe(bare);
  if (bare != name) recipe.SetVersion(name.substr(bare.size() + 1));
  return {.name = bare,
          .argv = {"bash", "-ec", recipe.command},
          .may_use_model = true,
          .variables = recipe.variables,
          .recipe = recipe};
}

Agent AgentForTask(Agent agent, const Task& task) {
  agent.binds = task.library_binds;
  // Without it, Claude Code refuses to skip its questions for root.
  if (agent.recipe && !task.image_sources.empty()) agent.variables.emplace("IS_SANDBOX", "1");
  agent.variables.merge(TaskVariables(task, task.agent_policy));
  return agent;
}

Agent SubmissionFolder(const std::filesystem::path& dir) {
  if (!std::filesystem::is_directory(dir))
    Reject("{}: the submission must be a folder, or a bundle in a regular file", dir.native());
  Agent agent{"submission"};
  agent.overlay = LoadTree(dir, agent.left_out);
  return agent;
}

}  // namespace proctor
