#include "controller/shell/view.h"

#include <algorithm>

#include "controller/trials/batch.h"
#include "controller/trials/command_check.h"
#include "controller/trials/equip.h"
#include "controller/trials/mutants.h"

namespace proctor {
namespace {

bool GivesACopy(const Task& task, const TaskCheck& check, const Tree& submission) {
  const std::vector<Program> programs = check.IsCommand()              ? CommandPrograms(check, /*listing=*/false)
                                        : check.plan.kind == "mutants" ? StageMutants(task, check, submission).programs
                                                                       : ProgramsOf(task, check);
  return std::ranges::any_of(programs, [](const Program& one) { return !one.argv.empty() && !one.trees.empty(); });
}

}  // namespace

SandboxView AgentView(const Backend& backend, const Task& task) {
  AgentLaunch launch = Equip(backend, task, AgentForTask({"shell"}, task), /*lease=*/nullptr, /*time_scale=*/1);
  AgentRequest& request = launch.request;
  SandboxView view{"agent", task.agent_policy, {}, std::move(request.binds), std::move(request.environment)};
  view.policy.limits = request.limits;
  view.folders.push_back({request.workspace.path, std::move(launch.inputs.at(0).files), /*writable=*/true});
  for (size_t i = 0; i < request.read_only.size(); ++i)
    view.folders.push_back({request.read_only[i].path, std::move(launch.inputs.at(i + 1).files)});
  return view;
}

SandboxView RunnerView(const Task& task, Tree submission) {
  GradeRequest request = EquipGrading(task, /*time_scale=*/1);
  SandboxView view{
      "runner", task.runner_policy, {}, std::move(request.runner_binds), std::move(request.runner_environment)};
  view.policy.limits = request.runner_limits;
  const bool writable =
      std::ranges::any_of(task.checks, [&](const TaskCheck& check) { return GivesACopy(task, check, submission); });
  view.folders.push_back({kWorkspaceDir, std::move(submission), writable});
  return view;
}

}  // namespace proctor
