#pragma once

#include "controller/cli/plan.h"

// The loop over tasks that run, grade and validate share.
namespace proctor {

struct RunOutcome {
  size_t errors = 0;       // Trials that ended in one.
  std::string head;        // Of the ledger, if there is a run folder.
  bool unstamped = false;  // A time stamp was asked for, in vain.

  // Prints the results, or with --json only the summary and the head, to standard error. Returns the exit status.
  int Finish(const Options& options, const std::string& tables, const std::string& summary) const;
};

using OnRepeat = std::function<void(const Task&, const std::vector<Trial>&, Backend&)>;

RunOutcome RunAll(const Options& options, Plan& plan, const OnRepeat& on_repeat);

}  // namespace proctor
