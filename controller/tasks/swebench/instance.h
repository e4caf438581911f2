#pragma once

#include <string>
#include <vector>

// A SWE-bench row, as `import swebench` stores it. docs/swe-bench.md describes the folder.
namespace proctor::swebench {

inline constexpr const char* kRepositoryDir = "/testbed";
inline constexpr const char* kScriptFile = "eval.sh";    // In tests/.
inline constexpr const char* kListsFile = "tests.json";  // In tests/.
inline constexpr const char* kPatchFile = "patch.diff";  // In solution/, and in a submission.

// Its script, cut at the lines that have the markers.
struct Script {
  std::string before;
  std::string tests;  // It starts with the first marker's line.
  std::string end_line;
  std::string after;
  std::vector<std::string> test_files;  // That its patch writes, relative to the repository.
};

// Throws a std::invalid_argument if it lacks a marker.
Script ReadEvalScript(const std::string& text);

struct Instance {
  Script script;
  std::string log_parser;
  size_t fail_to_pass = 0;  // So many of the check's tests. The others passed before the fix too.
};

}  // namespace proctor::swebench
