#pragma once

#include "common/config/node.h"
#include "controller/model/options.h"

namespace proctor {

// The model with its price: from --price, else from --prices, else from the shipped table. Throws an InputError.
Model ResolveModel(const ModelOptions& options);

// "google/x" as "gemini/x".
std::string CanonicalModelName(const std::string& name);

// A number of dollars, or a string of one, as millionths.
int64_t ReadMillionths(const Node& node, int64_t max);

}  // namespace proctor
