#pragma once

#include "controller/trials/trial.h"

// A submission as its changes to the starting workspace.
namespace proctor {

Json Bundle(const Task& task, const Trial& trial);

// The agent whose submission is the stored one. Throws an InputError, also if it is not a bundle of `task`.
Agent BundleAgent(const std::filesystem::path& file, const Task& task);

}  // namespace proctor
