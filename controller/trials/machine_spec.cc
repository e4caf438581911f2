#include "controller/trials/machine_spec.h"

#include <algorithm>
#include <cmath>

namespace proctor {
namespace {

constexpr int64_t kGuestOverheadMb = 512;
constexpr int64_t kServiceMb = 1024;  // For each further host.

}  // namespace

std::set<std::string> WritableBinds(const Policy& policy) {
  std::set<std::string> sources;
  for (const MountRule& rule : policy.mounts) {
    if (rule.type == MountRule::Type::kBind && rule.writable) sources.insert(rule.source);
  }
  return sources;
}

MachineSpec MachineSpecOf(const Task& task) {
  const Limits& agent = task.agent_policy.limits;
  const Limits& runner = task.runner_policy.limits;
  // Files live in the guest's memory: the tests, and the submission before, during and after a build.
  const int64_t files = Measure(task.tests, "").bytes + 3 * (Measure(task.workspace, "").bytes + kMaxAddedBytes);
  const bool two_runners =
      std::ranges::any_of(task.checks, [](const TaskCheck& check) { return !check.mutants.empty(); });
  std::set<std::string> writable;
  for (const Policy* policy : {&task.agent_policy, &task.runner_policy, &task.scorer_policy})
    writable.merge(WritableBinds(*policy));
  MachineSpec spec{
      task.packages,
      std::max(agent.memory_mb, (two_runners ? 2 : 1) * runner.memory_mb + task.scorer_policy.limits.memory_mb) +
          (files >> 20) + kGuestOverheadMb,
      std::clamp<int64_t>(std::llround(std::ceil(std::max(agent.cpus, runner.cpus))), 2, 64), task.folders,
      std::move(writable)};
  // The agent's files stay while its verifier works on a copy.
  if (task.container)
    spec.memory_mb =
        agent.memory_mb + agent.storage_mb + kGuestOverheadMb + kServiceMb * (std::ssize(task.container->hosts) - 1);
  if (!task.prepared) return spec;
  for (const auto& image : task.prepared->images) spec.images.insert(image.second.File());
  return spec;
}

}  // namespace proctor
