#pragma once

#include "controller/tasks/task.h"

// What `proctor session` starts its containers from: a container task, a compose file, a Dockerfile or image:NAME.
namespace proctor::containers {

bool IsFileOrImage(const std::string& source);

// That of a file or an image has no steps. Throws an InputError.
Task LoadSource(const std::string& source, const RunPolicies& policies, const VariableMap& values);

// Makes a step's separate verifier the only host. With no name, that is the first step which has one.
void UseSeparateVerifier(const std::string& step_name, Task& task);

}  // namespace proctor::containers
