#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/model/doc.h"

namespace proctor {

// Why a call got no answer.
struct Failure {
  // What it amounts to, which is not always the status that it came with: an overload in a 200 is a 529, and a context
  // overflow in a 500 is a 400.
  int status = 502;
  std::string message = {};
  bool unusable = false;  // The key or the account is refused, so no request would have passed.
  bool unbilled = false;  // Unless the model had begun to answer.
};

// The failure that a whole reply or one event of a stream reports, if any. `text` is what `doc` was parsed from.
std::optional<Failure> ReadFailure(int status, const Doc& doc, std::string_view text, std::string_view request);

// With these a provider turns a request away before any model sees it.
bool IsUnbilled(int status);

}  // namespace proctor
