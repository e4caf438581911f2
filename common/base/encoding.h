#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace proctor {

std::string Base64Encode(std::string_view bytes);
// Accepts only the padded form, with no white space.
std::optional<std::string> Base64Decode(std::string_view text);

std::string Sha256Hex(std::string_view bytes);
// Of all that `fd` has left to read.
std::string Sha256HexOfFile(int fd);

// From the system's generator, so fit for secrets.
std::string RandomHex(size_t bytes);

}  // namespace proctor
