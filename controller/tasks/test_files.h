#pragma once

#include <string>
#include <string_view>

// Which files of a repository are its tests, by the names that each language's projects use.
namespace proctor {

// The outermost folder on the path with a name such as "tests". Empty if there is none. The path's own last name
// counts.
std::string_view TestFolderOf(std::string_view path);
// Such as tests.py. Below the top folder that is as often a part of the product, as in jinja2/tests.py.
bool IsNamedJustTest(std::string_view path);
// Such as test_a.py, a_test.go or a.spec.ts, wherever it lies, or test.js at the top.
bool IsNamedLikeATest(std::string_view path);
bool IsTestPath(std::string_view path);  // Either.

std::string_view BaseName(std::string_view path);
// As a shell matches it, except that '*' also matches '/'.
bool MatchesPattern(const std::string& pattern, std::string_view text);
// For a pattern that a user wrote: the path matches, or a folder on it does.
bool MatchesPath(const std::string& pattern, std::string_view path);

}  // namespace proctor
