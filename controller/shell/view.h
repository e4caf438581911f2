#pragma once

#include "controller/trials/trial.h"

// What a trial gives its agent or its runner, in the terms of `sandbox.create`. No hidden test is part of either.
namespace proctor {

struct ViewFolder {
  std::string path;
  Tree files;
  bool writable = false;
};

struct SandboxView {
  std::string role;  // "agent" or "runner".
  Policy policy;     // With the limits that are in force.
  std::vector<ViewFolder> folders;
  std::map<std::string, std::string> binds;
  VariableMap environment;
};

// That of an agent with no model.
SandboxView AgentView(const Backend& backend, const Task& task);
// Its workspace is writable if any of the task's checks gives a runner a copy of its own.
SandboxView RunnerView(const Task& task, Tree submission);

}  // namespace proctor
