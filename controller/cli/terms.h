#pragma once

#include "controller/cli/plan.h"

// All that decides what a run's results mean. It is the `plan` in the ledger, and a run resumes only on the same.
namespace proctor {

// Without "agent_dir_sha256" and "model", which are known only later.
Json TermsOf(const Options& options, const Plan& plan, const RunPolicies& policies, const PlanSurvey& survey,
             const std::optional<RunCaps>& caps);
Json ModelTerms(const ModelAccess& access);

// The first of the terms of `now` that `before` does not share, in words. Empty if there is none.
std::string DifferenceInTerms(Json before, const Json& now);

}  // namespace proctor
