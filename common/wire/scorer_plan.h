#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

// What the controller tells the scorer, and what the scorer answers. proctord carries both without reading them.
namespace proctor {

struct ScorerPlan {
  std::string kind;                  // "call", "stdio" or "suite".
  std::vector<std::string> files;    // Relative to tests/: the case file, or the suite's files.
  std::vector<std::string> modules;  // Of the submission.
  std::vector<std::string> args;
  double timeout_sec = 0;
  double build_timeout_sec = 0;  // 0 if there is no build.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScorerPlan, kind, files, modules, args, timeout_sec, build_timeout_sec)

// Time that is not on a case's clock. The controller derives a check's deadline from the same figures.
inline constexpr double kInterpreterStartSec = 120;  // No submission code has run yet, so overrunning it is our fault.
inline constexpr double kImportGraceSec = 10;
inline constexpr double kTransferGraceSec = 1;
inline constexpr double kTransferSecPerByte = 10e-6;

// One line of JSON per case, in the order of the cases.
struct Verdict {
  bool passed = false;
  double seconds = 0;
  std::string reason;
  std::string expected;
  std::string actual;
  std::string log;  // A traceback, or the end of the runner's standard error.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, passed, seconds, reason, expected, actual, log)

inline constexpr size_t kMaxReasonBytes = 300;
inline constexpr size_t kMaxDetailBytes = 2000;
inline constexpr size_t kMaxDetailedFailures = 200;  // Later failures of a check keep only their reason.

}  // namespace proctor
