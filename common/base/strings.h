#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace proctor {

// Empty pieces are kept, so that "a//b" can be told from "a/b".
std::vector<std::string> Split(std::string_view text, char separator);
std::string_view TrimRight(std::string_view text);

// True if `path` is `ancestor` or lies below it. Both must be normalised.
bool IsWithin(std::string_view path, std::string_view ancestor);
inline bool Overlap(std::string_view a, std::string_view b) { return IsWithin(a, b) || IsWithin(b, a); }

// True if `path` is relative and has no empty, "." or ".." component and no NUL.
bool IsPlainRelativePath(std::string_view path);

}  // namespace proctor
