#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "relay/key.h"
#include "relay/request.h"

namespace proctor {

class ReplySink {
 public:
  virtual ~ReplySink() = default;
  // Comes once, before any data.
  virtual void Head(int status, const HttpHeaders& headers) = 0;
  // Both may throw, which ends the call. Idle() runs a few times a second.
  virtual void Data(std::string_view bytes) = 0;
  virtual void Idle() = 0;
};

struct Delivery {
  bool sent = false;  // If not, the provider cannot have billed it.
  bool unreachable = false;
  std::string error = {};  // Empty if the whole reply came.
};

// Where replies come from. Calls may run at once.
class Upstream {
 public:
  virtual ~Upstream() = default;
  // Sends `body` once at most. `turn` counts the trial's earlier generating calls.
  virtual Delivery Send(const Route& route, const std::string& body, size_t turn, ReplySink& sink) = 0;
  // For the evidence.
  virtual Json Describe() const = 0;
};

// Throws an InputError for a URL that is malformed, or that would carry the key in the clear.
std::unique_ptr<Upstream> ProviderUpstream(const ModelSettings& settings, const Key& key);

}  // namespace proctor
