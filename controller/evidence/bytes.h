#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/text/json.h"

// How evidence holds anybody's bytes exactly: under `key` if they are text, and otherwise under `key`_base64.
namespace proctor {

using TextSink = std::function<void(std::string_view)>;

void PutBytes(Json& object, const std::string& key, const std::string& bytes);
// The same member as JSON text, in pieces, so that a large file is never held twice.
void WriteBytes(const std::string& key, std::string_view bytes, const TextSink& out);
// Nullopt if it has neither, or a malformed one.
std::optional<std::string> GetBytes(const Json& object, const std::string& key);

}  // namespace proctor
