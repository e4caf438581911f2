#include "controller/trials/equip.h"

#include <fmt/format.h>

#include "controller/tasks/environment.h"

namespace proctor {

void AddAgentsOwn(AgentRequest& request, const Backend& backend, const Agent& agent, const ModelLease* lease,
                  double time_scale) {
  request.limits.wall_sec *= time_scale;
  request.limits.cpu_sec *= time_scale;
  request.landlock_canary = agent.landlock_canary;
  request.endpoint = lease != nullptr;
  if (lease != nullptr) request.environment = lease->Environment();
  request.environment.insert(agent.variables.begin(), agent.variables.end());  // None replaces the endpoint's.
  request.binds = agent.binds;
  request.environment["PROCTOR_INSTRUCTION"] = kInstructionPath;
  if (agent.built_in) {
    request.binds[kSandboxHelpersDir] = backend.HelpersPath();
    request.environment["PROCTOR_TIME_SCALE"] = fmt::format("{}", time_scale);
  }
  if (agent.folder) {
    request.binds[kAgentDir] = backend.FolderPath(*agent.folder);
    request.environment["PROCTOR_AGENT_DIR"] = kAgentDir;
  }
}

RootRequest RootOf(const Task& task, const Session& session) {
  if (!task.prepared) return {};
  const RootImage& image = task.prepared->images.at(containers::kMainImage);
  return {session.ImageName(image.sha256), image.Text("User")};
}

AgentLaunch Equip(const Backend& backend, const Task& task, const Agent& agent, const ModelLease* lease,
                  double time_scale) {
  Tree workspace = StartingWorkspace(task);
  const std::filesystem::path instruction_path = kInstructionPath;
  Tree instruction = {{instruction_path.filename(), {EntryKind::kFile, task.instruction}}};
  if (task.writable) {
    TreeEntry& list = instruction[std::filesystem::path(kWritableListPath).filename()] = {EntryKind::kFile};
    for (const std::string& path : *task.writable) list.Append(path + "\n");
  }
  AgentRequest request{.policy = task.agent_policy.text,
                       .limits = task.agent_policy.limits,
                       .argv = agent.argv,
                       .workspace = Measure(workspace, kWorkspaceDir),
                       .read_only = {Measure(instruction, instruction_path.parent_path())},
                       .all_writable = !task.writable,
                       .writable = task.writable.value_or(std::vector<std::string>())};
  AddAgentsOwn(request, backend, agent, lease, time_scale);
  if (task.writable) request.environment["PROCTOR_WRITABLE"] = kWritableListPath;
  std::vector<AgentInput> inputs;
  inputs.push_back({"the workspace", std::move(workspace)});
  inputs.push_back({"the instruction", std::move(instruction)});
  if (agent.sees_solution) {
    inputs.push_back({"the solution", task.solution.value()});
    request.read_only.push_back(Measure(inputs.back().files, kSolutionDir));
    request.argv.insert(request.argv.end(), task.solution_deletes.begin(), task.solution_deletes.end());
  }
  return {std::move(request), std::move(inputs)};
}

GradeRequest EquipGrading(const Task& task, double time_scale) {
  GradeRequest request{.runner_policy = task.runner_policy.text,
                       .runner_limits = task.runner_policy.limits,
                       .scorer_policy = task.scorer_policy.text,
                       .tests = {},
                       .trees = {},
                       .checks = {},
                       .runner_binds = task.library_binds,
                       .runner_environment = TaskVariables(task, task.runner_policy),
                       .scorer_binds = task.library_binds,
                       .scorer_environment = ScorerVariables(task)};
  request.runner_limits.cpu_sec *= time_scale;
  return request;
}

}  // namespace proctor
