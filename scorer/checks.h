#pragma once

#include <functional>

#include "common/wire/scorer_plan.h"

// Each reports one verdict per case, in order. An exception means a fault of ours, never a bad submission.
namespace proctor {

using Report = std::function<void(Verdict)>;

void CheckCalls(const ScorerPlan& plan, const Report& report);
void CheckStdio(const ScorerPlan& plan, const Report& report);
void CheckSuite(const ScorerPlan& plan, const Report& report);

inline Verdict Failure(std::string reason, std::string log = {}) {
  Verdict verdict;
  verdict.reason = std::move(reason);
  verdict.log = std::move(log);
  return verdict;
}

}  // namespace proctor
