#pragma once

#include <fmt/core.h>

#include <functional>

#include "common/wire/scorer_plan.h"

// Each reports one verdict per case, in order. An exception means a fault of ours, never a bad submission.
namespace proctor {

using Report = std::function<void(Verdict)>;

void CheckCalls(const ScorerPlan& plan, const Report& report);
void CheckStdio(const ScorerPlan& plan, const Report& report);
void CheckPlainSuite(const ScorerPlan& plan, const Report& report);
void CheckPytestSuite(const ScorerPlan& plan, const Report& report);
void CheckCommand(const ScorerPlan& plan, const Report& report);
void CheckMutants(const ScorerPlan& plan, const Report& report);

inline Verdict Failure(std::string reason, std::string log = {}) {
  return {.reason = std::move(reason), .log = std::move(log)};
}

inline Verdict OutOfTime(double limit_sec, std::string log = {}) {
  return {.reason = fmt::format("timed out after {} s", limit_sec), .log = std::move(log), .timed_out = true};
}

}  // namespace proctor
