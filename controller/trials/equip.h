#pragma once

#include "controller/trials/trial.h"

// What a trial's agent and runners are given. `proctor shell` shows the same.
namespace proctor {

struct AgentInput {
  const char* what;
  Tree files;
};

struct AgentLaunch {
  AgentRequest request;
  std::vector<AgentInput> inputs;  // The workspace, and then one for each of the request's read-only folders.
};

// The folders, variables and endpoint that this agent needs.
void AddAgentsOwn(AgentRequest& request, const Backend& backend, const Agent& agent, const ModelLease* lease,
                  double time_scale);

// Of a native task.
RootRequest RootOf(const Task& task, const Session& session);

AgentLaunch Equip(const Backend& backend, const Task& task, const Agent& agent, const ModelLease* lease,
                  double time_scale);

// With no files or checks yet.
GradeRequest EquipGrading(const Task& task, double time_scale);

}  // namespace proctor
