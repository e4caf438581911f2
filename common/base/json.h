#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace proctor {

using Json = nlohmann::json;

// For JSON from another process. Throws unless it is an object of modest depth.
Json ParseJsonObject(std::string_view text);

// Never throws: invalid UTF-8 becomes U+FFFD. The result is ASCII, so it cannot steer a terminal.
std::string DumpJson(const Json& value, int indent = -1);

}  // namespace proctor
