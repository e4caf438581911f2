#pragma once

#include <stdexcept>
#include <string>

#include "common/http/http.h"

namespace proctor {

// The relay's own answer to a request that it will not forward.
class Refusal : public std::runtime_error {
 public:
  Refusal(int reply_status, std::string why, const std::string& message, std::string where = "")
      : std::runtime_error(message), status(reply_status), reason(std::move(why)), field(std::move(where)) {}

  // In a form that all three SDKs read, and do not retry unless the status is 429 or 502.
  HttpReply Reply() const;

  int status;
  std::string reason;  // One word, for programs.
  std::string field;   // Where in the request, if it is the request's doing.
};

}  // namespace proctor
