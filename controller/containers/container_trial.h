#pragma once

#include "controller/trials/split_vm.h"

namespace proctor::containers {

// Runs the agent and the verifier of each of a container task's steps, and fills in `trial`. Throws if it has no score.
void RunContainerTrial(const Grader& grader, const Backend& backend, ScorerMachine& second, const Agent& agent,
                       ModelLease* lease, Trial& trial);

bool IsAssisted(const Definition& definition, const std::string& view);

// The most that all steps may take, before any --time-scale.
double LongestSec(const Definition& definition);

}  // namespace proctor::containers
