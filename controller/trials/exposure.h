#pragma once

#include <filesystem>

#include "controller/tasks/task.h"

// Hidden means absent. Each of these throws an InputError if a sandbox would be given something that it must not see.
namespace proctor {

// `what` names the secret: the run folder, or a key.
void RefuseSecretInTask(const std::filesystem::path& secret, const char* what, const Task& task);
void RefuseSecretsInSubmission(const std::filesystem::path& submission, const std::filesystem::path& run,
                               const Task& task);

// On the local back end a policy's binds name paths of this very machine.
void RefuseBindsThatReach(const std::filesystem::path& secret, const std::vector<std::filesystem::path>& bind_sources);
std::vector<std::filesystem::path> BindSources(const Task& task);

}  // namespace proctor
