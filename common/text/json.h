#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace proctor {

using Json = nlohmann::json;

// The JSON library has no limits of its own, and copying or printing a value recurses.
struct JsonLimits {
  size_t depth = 16;
  size_t members = SIZE_MAX;  // Of one object.
  size_t values = SIZE_MAX;   // In all. One of two bytes can take fifty in memory.
};

// Throws if `text`, taken as JSON, is over the limits. It does not check the syntax.
void CheckJsonLimits(std::string_view text, const JsonLimits& limits);

// For JSON from another process. Throws unless it is an object within the limits.
Json ParseJsonObject(std::string_view text, const JsonLimits& limits = {});

// Never throws: invalid UTF-8 becomes U+FFFD. The result is ASCII, so it cannot steer a terminal.
std::string DumpJson(const Json& value, int indent = -1);

}  // namespace proctor
