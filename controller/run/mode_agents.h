#pragma once

#include "controller/run/plan.h"

// Which mode has which agent, and what those agents need.
namespace proctor {

// From --agent or --mode, with --agent-version and --mode-agent-dir. Throws an InputError.
std::vector<Mode> ChooseModes(const RunOptions& options);

// Throws an InputError if an agent cannot talk to its mode's model. Only a shared relay can say which it serves, so
// this is asked again once there is `access`.
void RequireUsableModels(const RunOptions& options, const Plan& plan, const ModelAccess* access = nullptr);

// Gives each agent its folder: a copy of the user's, or what its recipe names. Returns them all.
StagedFolders StageAgents(const RunOptions& options, Plan& plan, const Backend& backend);

// Adds what the agents need for themselves to the task's own needs. Every mode gets as much as the largest agent, so
// that all work under the same limits.
void MakeRoomForAgents(const Plan& plan, Task& task);

// Further fields for a result, of an agent that has a recipe.
Json RecipeRecord(const Agent& agent);

}  // namespace proctor
