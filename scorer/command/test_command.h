#pragma once

#include <string>

#include "common/wire/scorer_plan.h"
#include "scorer/reports/report.h"

namespace proctor {

struct CommandEnd {
  std::string problem = {};  // Why nothing in its report can be used. Empty otherwise.
  std::string end = {};      // As in "the command ...".
  std::string log = {};
  bool succeeded = false;
  bool timed_out = false;
};

// Runs a check's command in a new runner, and reads its report. Its clock starts again with each test that is seen to
// end, up to `tests` times. `canaries` are the orders for the pytest plug-in.
CommandEnd RunTestCommand(const ScorerPlan& plan, const Json& canaries, size_t tests, const OnTestResult& on_result);

}  // namespace proctor
