#pragma once

#include "common/config/node.h"
#include "controller/model/options.h"

namespace proctor {

// With the model's price: from --price, else from --prices, else from the shipped table. Throws an InputError.
RelaySettings ResolveSettings(const ModelOptions& options);

// "google/x" as "gemini/x".
std::string CanonicalModelName(const std::string& name);

// A number of dollars, or a string of one, as millionths.
int64_t ReadMillionths(const Node& node, int64_t max);

}  // namespace proctor
