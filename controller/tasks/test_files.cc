#include "controller/tasks/test_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace proctor {
namespace {

// Not "testing", which is as often a part of the product.
constexpr std::array<std::string_view, 11> kTestFolders = {"test",      "tests",     "spec",         "specs",
                                                           "testdata",  "testsuite", "unittests",    "unit_tests",
                                                           "__tests__", "__mocks__", "__snapshots__"};
constexpr std::array kTestNames = {"test_*.*",  "*_test.*",  "*_tests.*",   "*_unittest.*", "*.test.*",  "*.spec.*",
                                   "*_spec.rb", "*-test.*",  "test-*.*js",  "*Test.java",   "*Tests.cs", "*Test.php",
                                   "*Test.kt",  "*Test.cpp", "conftest.py", "*.t"};

}  // namespace

std::string_view TestFolderOf(std::string_view path) {
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    if (std::ranges::count(kTestFolders, path.substr(start, end - start)) != 0) return path.substr(0, end);
    start = end + 1;
  }
  return "";
}

bool IsNamedJustTest(std::string_view path) {
  return BaseName(path).starts_with("test.") || BaseName(path).starts_with("tests.");
}

bool IsNamedLikeATest(std::string_view path) {
  if (BaseName(path) == path && IsNamedJustTest(path)) return true;
  return std::ranges::any_of(kTestNames, [&](const char* name) { return MatchesPattern(name, BaseName(path)); });
}

bool IsTestPath(std::string_view path) { return !TestFolderOf(path).empty() || IsNamedLikeATest(path); }

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool MatchesPattern(const std::string& pattern, std::string_view text) {
  return ::fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool MatchesPath(const std::string& pattern, std::string_view path) {
  return MatchesPattern(pattern, path) || MatchesPattern(pattern + (pattern.ends_with('/') ? "*" : "/*"), path);
}

}  // namespace proctor
