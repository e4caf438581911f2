#pragma once

#include <string>
#include <vector>

#include "common/text/json.h"

// What the controller tells the scorer, and what the scorer answers. proctord carries both without reading them.
namespace proctor {

struct ScorerPlan {
  std::string kind;                       // "call", "stdio", "suite", "mutants" or "command".
  std::vector<std::string> files = {};    // Relative to tests/: the case file, or the suite's files.
  std::vector<std::string> modules = {};  // That are imported in a runner.
  double timeout_sec = 0;
  double build_timeout_sec = 0;  // 0 if there is no build.
  bool as_one = false;           // All lines of the case file make one case.

  std::string framework = {};
  std::vector<std::string> args = {};
  bool watches_state = false;  // For the notes that `validate` shows.
  bool collecting = false;     // List the cases. The submission is the solution, if the task has one.
  bool has_solution = false;
  std::string collection_file = {};  // Otherwise: that list, in kCollectionsDir.

  size_t mutants = 0;
  size_t repeats = 0;

  std::string report = {};  // Of a command: "junit", "tap" or "exit".

  bool split = false;  // Its runners are in another machine.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScorerPlan, kind, files, modules, timeout_sec, build_timeout_sec, as_one, framework,
                                   args, watches_state, collecting, has_solution, collection_file, mutants, repeats,
                                   report, split)

// A check's programs. A `mutants` check has one for each mutant after the reference's.
inline constexpr uint8_t kRunProgram = 0;
inline constexpr uint8_t kBuildProgram = 1;
inline constexpr uint8_t kReferenceProgram = 1;
inline constexpr size_t kReferenceRunsPerRepeat = 3;

// What running a pytest suite on the solution showed. A use is something that would let a submission steer a test, and
// that it may therefore do only where the solution does.
struct Collection {
  struct Case {
    std::string name;
    std::vector<std::string> uses;
  };
  std::vector<Case> cases;
  std::vector<std::string> shared_uses;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collection::Case, name, uses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collection, cases, shared_uses)
// Among a case's uses if its verdict on the solution leans on the solution's code. The label is then the task's.
inline constexpr const char* kAssistedUse = "assisted";
inline constexpr const char* kCollectionsDir = ".proctor";  // Added to the tests.

// Time that is not on a case's clock. The controller derives a check's deadline from the same figures.
inline constexpr double kInterpreterStartSec = 120;  // No submission code has run yet, so overrunning it is our fault.
inline constexpr double kImportGraceSec = 10;
inline constexpr double kCollectGraceSec = 30;
inline constexpr double kTransferGraceSec = 1;
inline constexpr double kTransferSecPerByte = 10e-6;
// The most that one limit is excused for the way to another machine and back. It is all that lying about it can gain.
inline double MaxTransitSec(double limit_sec) { return 10 * limit_sec + 5; }
inline constexpr double kTransitSecPerByte = 50e-6;  // Besides, for a `stdio` case's input and output.

// One line of JSON per case, in the order of the cases.
struct Verdict {
  bool passed = false;
  double seconds = 0;
  std::string reason = {};
  std::string expected = {};
  std::string actual = {};
  std::string log = {};                 // A traceback, or the end of the runner's standard error.
  bool assisted = false;                // It leaned on the submission's code.
  std::vector<std::string> notes = {};  // What did not cross as it would within one process.
  std::string name = {};                // These two are for a collection.
  std::vector<std::string> uses = {};
  bool timed_out = false;  // A lack of time decided it. It has then failed, unless it is a mutant, which that kills.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Verdict, passed, seconds, reason, expected, actual, log, assisted,
                                                notes, name, uses, timed_out)

// Without the fields that say nothing.
inline Json Brief(const Verdict& verdict) {
  Json brief = {{"passed", verdict.passed}, {"seconds", verdict.seconds}};
  const auto add = [&](const char* key, const auto& field) {
    if (!field.empty()) brief[key] = field;
  };
  add("reason", verdict.reason);
  add("expected", verdict.expected);
  add("actual", verdict.actual);
  add("log", verdict.log);
  add("notes", verdict.notes);
  add("name", verdict.name);
  add("uses", verdict.uses);
  if (verdict.assisted) brief["assisted"] = true;
  if (verdict.timed_out) brief["timed_out"] = true;
  return brief;
}

inline constexpr size_t kMaxNotes = 5;  // Of a case, and each is as short as a reason.
inline constexpr size_t kMaxReasonBytes = 300;
inline constexpr size_t kMaxDetailBytes = 2000;
inline constexpr size_t kMaxDetailedFailures = 200;  // Later failures of a check keep only their reason.

}  // namespace proctor
