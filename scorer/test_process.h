#pragma once

#include <optional>
#include <string>

#include "common/text/json.h"
#include "common/wire/scorer_plan.h"
#include "scorer/runner.h"

namespace proctor {

// Makes the writable copy of the hidden tests in which suites run.
void CopyTests();

// A script of scorer/suite/, in this sandbox, with a new runner on its descriptors 3 and 4. On 5 it reports in lines of
// JSON, each with a "step":
//
//   "ready"            no code of the submission's has run yet
//   "file", "case"     it begins to import or to run "name"
//   "verdict"          of that. "skipped" and "fatal", after which it exits, have a "verdict" too
//   "shared"           the "uses" outside any case
//   "skip"             the test or file "name" is no case, for a "reason"
//   "end"
class TestProcess {
 public:
  // The script gets `job`, with the plan's fields added.
  TestProcess(const char* script, const ScorerPlan& plan, const Json& job);
  TestProcess(const TestProcess&) = delete;
  TestProcess& operator=(const TestProcess&) = delete;
  ~TestProcess();

  // Nullopt if the process ends, or if `seconds` pass.
  std::optional<Json> NextReport(double seconds);
  // From a report, or from the lack of one.
  Verdict VerdictOf(const std::optional<Json>& report);

 private:
  Runner runner_;
  pid_t pid_ = 0;
  Fd reports_;
  Fd prints_;
  std::string received_;
  std::string printed_;
  double allowed_sec_ = 0;
  double waited_sec_ = 0;
  bool timed_out_ = false;
};

}  // namespace proctor
