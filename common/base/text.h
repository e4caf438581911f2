#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace proctor {

// Empty pieces are kept, so that "a//b" can be told from "a/b".
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view TrimRight(std::string_view text);
std::string_view StripBom(std::string_view text);
// Of ASCII letters only.
std::string LowerCase(std::string text);
std::string UpperCase(std::string text);

// The offset of the first byte that is not well-formed UTF-8, or npos.
size_t FindInvalidUtf8(std::string_view text);

// Somebody else's bytes as one line that is safe in a terminal and in JSON: control characters, direction overrides
// and invalid UTF-8 become \xNN. Anything past `limit` bytes becomes "...".
std::string Printable(std::string_view text, size_t limit = 4096);

// "; did you mean 'x'?" for the known word nearest to `word`, or a list of them if none is near.
std::string Suggest(std::string_view word, const std::vector<std::string>& known);

// True if `path` is `ancestor` or lies below it. Both must be normalised.
bool IsWithin(std::string_view path, std::string_view ancestor);
inline bool Overlap(std::string_view a, std::string_view b) { return IsWithin(a, b) || IsWithin(b, a); }

// True if `path` is relative and has no empty, "." or ".." component and no NUL.
bool IsPlainRelativePath(std::string_view path);

}  // namespace proctor
