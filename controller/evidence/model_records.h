#pragma once

#include "controller/model/access.h"

// What the relay saw, as parts of the evidence. Add to these shapes, and change nothing.
namespace proctor {

std::string ModelName(const ModelUse& use);
// Empty unless the last call was refused or failed, or its answer was empty or unfinished.
std::string LastModelFailure(const ModelUse& use);
Json UsageRecord(const std::optional<ModelUse>& use);
// Each call with what was said in it.
Json ModelCalls(const ModelUse& use);
// In order: tool calls, their results, and refusals.
Json ModelActions(const ModelUse& use);
// Requests that asked for something forbidden, as opposed to being malformed or unaffordable.
Json ModelViolations(const ModelUse& use);

}  // namespace proctor
