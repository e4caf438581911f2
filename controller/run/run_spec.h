#pragma once

#include "controller/run/plan.h"

// A run's spec is all that decides what a run's results mean. It is the `plan` in the ledger, and a run resumes only on
// the same.
namespace proctor {

// Without the model and the hashes of agents and libraries, which are known only later.
Json RunSpecOf(const RunOptions& options, const Plan& plan, const RunPolicies& policies, const PlanSummary& summary,
               const std::optional<RunCaps>& caps);
// Once the agents' folders and the tasks' libraries are staged.
void AddAgentsToRunSpec(const Plan& plan, Json& spec);

// A release may change the policies that it ships, and a run must outlive that. This puts a policy of `now` into
// `before` where the default has replaced an earlier release's, or where it has only inherited the shipped agent's
// terminals. Returns those, in words.
std::vector<std::string> UpgradePolicies(Json& before, const Json& now, const PlanSummary& summary);

// The first field of `now` that `before` does not share, in words. Empty if there is none.
std::string DifferenceInRunSpec(Json before, const Json& now);

}  // namespace proctor
