#pragma once

#include <string_view>

#include "common/model/doc.h"
#include "host-shim/relay/route.h"

namespace proctor {

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;

// A request that the relay understands in full.
struct ModelRequest {
  Route route;
  Doc body;
  Demand demand;  // All 0 if it is free.
};

// Parses and filters a body, pins what must not vary, and bounds what it can cost. Throws a Refusal.
ModelRequest Admit(Route route, std::string_view text, const Model& model);

// `tokens` must be at least the demand's least.
void CapOutput(ModelRequest& request, const Model& model, int64_t tokens);

}  // namespace proctor
