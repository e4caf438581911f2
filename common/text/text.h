#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"

namespace proctor {

std::string Join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view StripBom(std::string_view text);
// Of ASCII letters only.
std::string LowerCase(std::string text);
std::string UpperCase(std::string text);

// The offset of the first byte that is not well-formed UTF-8, or npos.
size_t FindInvalidUtf8(std::string_view text);

// Somebody else's bytes as one line that is safe in a terminal and in JSON: control characters, direction overrides
// and invalid UTF-8 become \xNN. Anything past `limit` bytes becomes "...".
std::string Printable(std::string_view text, size_t limit = 4096);

// To be pasted into a shell.
std::string ShellWord(const std::string& word);

// "; did you mean 'x'?" for the known word nearest to `word`, or a list of them if none is near.
std::string Suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace proctor
