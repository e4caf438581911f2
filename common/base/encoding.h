#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace proctor {

std::string Base64Encode(std::string_view bytes);
// Accepts only the padded form, with no white space.
std::optional<std::string> Base64Decode(std::string_view text);

std::string Sha256Hex(std::string_view bytes);

}  // namespace proctor
