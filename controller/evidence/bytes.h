#pragma once

#include <optional>
#include <string>

#include "common/base/json.h"

// How evidence holds anybody's bytes exactly: under `key` if they are text, and otherwise under `key`_base64.
namespace proctor {

void PutBytes(Json& object, const std::string& key, const std::string& bytes);
// Nullopt if it has neither, or a malformed one.
std::optional<std::string> GetBytes(const Json& object, const std::string& key);

}  // namespace proctor
