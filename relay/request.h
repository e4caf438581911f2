#pragma once

#include <set>
#include <string_view>

#include "common/model/doc.h"
#include "relay/route.h"

namespace proctor {

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;

// A request that the relay understands in full.
struct ModelRequest {
  Route route;
  Doc body;
  const Model& model;
  std::optional<std::string> mapped_from = {};  // The model that it named, if that was another.
  std::set<std::string> dropped = {};
  Demand demand = {};  // All 0 if it is free.
};

// Parses and filters a body, pins what must not vary, and bounds what it can cost. Throws a Refusal.
ModelRequest Admit(Route route, std::string_view text, const TrialModels& models);

// Throws an InputError if a request to the model could not have the fields that the operator adds.
void CheckAddedFields(const Model& model);

// `tokens` must be at least the demand's least.
void CapOutput(ModelRequest& request, int64_t tokens);

}  // namespace proctor
