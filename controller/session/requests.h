#pragma once

#include <string>
#include <vector>

#include "controller/session/client_stream.h"
#include "controller/tasks/policies.h"

// What a client may ask for. An op or an argument that is not listed here cannot reach the guest.
namespace proctor::session {

inline constexpr size_t kMaxVolumesInASandbox = 64;

// A client's request, as the guest takes it. The guest checks the values that we have no need to read.
struct GuestRequest {
  struct NamedStream {
    Json::json_pointer place;  // In `arguments`, which still has the client's name there.
    StreamKind kind;
  };

  std::string op;
  Json arguments;  // With "op", and without "id".
  std::vector<NamedStream> streams = {};
  StreamOptions stream_options = {};
  double hold_sec = 0;  // Of a new sandbox.
};

// Those of streams too.
const std::vector<std::string>& PublicOps();

// `policies` are the operator's. Throws an InputError or a RequestError.
GuestRequest TranslateRequest(const Json& request, const RunPolicies& policies);

}  // namespace proctor::session
