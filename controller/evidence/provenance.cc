#include "controller/evidence/provenance.h"

#include "common/base/install.h"
#include "common/text/encoding.h"
#include "controller/evidence/model_records.h"

namespace proctor {
namespace {

Json Guards(const Trial& trial) {
  if (!trial.facts) return nullptr;
  Json guards = {{"source", "guest"},
                 {"interfaces", trial.facts->interfaces},
                 {"cgroups", trial.facts->cgroups},
                 {"test_sandbox", trial.facts->test_sandbox},
                 {"sandboxes", Json::array()}};
  const auto add = [&](const char* role, int64_t uid, int landlock_abi) {
    guards["sandboxes"].push_back({{"role", role}, {"uid", uid}, {"landlock_abi", landlock_abi}});
  };
  if (trial.agent_run) add("agent", trial.agent_run->outcome.uid, trial.agent_run->outcome.landlock_abi);
  for (const CheckRun& check : trial.checks) {
    add("scorer", check.scorer.uid, check.scorer.landlock_abi);
    if (check.runners.started != 0) add("runner", check.runners.first_uid, check.runners.landlock_abi);
  }
  return guards;
}

}  // namespace

Json PolicyRecords(const Task& task) {
  Json records;
  for (const auto& [role, policy] : {std::pair{"agent", &task.agent_policy}, std::pair{"runner", &task.runner_policy},
                                     std::pair{"scorer", &task.scorer_policy}}) {
    records[role] = {{"sha256", Sha256Hex(policy->text)},
                     {"limits", policy->limits},
                     {"on_violation", kResponseNames.at(static_cast<size_t>(policy->on_violation))}};
    if (policy != &task.agent_policy)
      records[role]["limits"].erase("wall_sec");  // The check's own deadline takes its place.
  }
  return records;
}

Json Provenance(const Task& task, const Trial& trial) {
  const Json folder = trial.agent_sha256 ? Json(*trial.agent_sha256) : Json();
  Json versions = {{"proctor", kVersion},
                   {"qemu", trial.machine.is_object() ? trial.machine.value("qemu", Json()) : Json()}};
  if (trial.facts) versions.update({{"proctord", trial.facts->version}, {"kernel", trial.facts->kernel}});
  Json record = {{"task_sha256", trial.task_sha256},
                 {"agent",
                  {{"name", trial.agent},
                   {"sha256", Sha256Hex(trial.agent + "\n" + trial.agent_sha256.value_or(""))},
                   {"dir_sha256", folder},
                   {"model", trial.model_use ? Json(ModelName(*trial.model_use)) : Json()}}},
                 {"policies", PolicyRecords(task)},
                 {"time_scale", trial.time_scale},
                 {"caps", trial.model_use ? Json(trial.model_use->caps.trial) : Json()},
                 {"isolation", trial.isolation},
                 {"executor", trial.executor},
                 {"machine", {{"before", trial.machine_before}, {"after", trial.machine_after}}},
                 {"guards", Guards(trial)},
                 {"versions", std::move(versions)}};
  if (const std::optional<SecondMachine>& second = trial.scorer_machine)
    record["scorer_machine"] = {{"before", second->before}, {"after", second->after}};
  return record;
}

}  // namespace proctor
