// framework = "plain": each file is a case, with a process and a runner of its own.
#include "common/base/error.h"
#include "scorer/checks.h"
#include "scorer/test_process.h"

namespace proctor {

void CheckPlainSuite(const ScorerPlan& plan, const Report& report) {
  CopyTests();
  for (const std::string& file : plan.files) {
    TestProcess test("plain_suite.py", plan, {{"files", {file}}});
    if (!test.NextReport(kInterpreterStartSec)) Fail("{} did not start: {}", file, test.VerdictOf({}).log);
    report(test.VerdictOf(test.NextReport(plan.timeout_sec)));
  }
}

}  // namespace proctor
