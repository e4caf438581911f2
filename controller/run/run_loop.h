#pragma once

#include "controller/run/plan.h"

// The loop over tasks that run, grade and validate share.
namespace proctor {

struct RunOutcome {
  size_t errors = 0;           // Trials that ended in one.
  std::string head;            // Of the ledger, if there is a run folder.
  bool unstamped = false;      // A time stamp was asked for, in vain.
  size_t lost_events = 0;      // That could not be written to --events.
  int64_t lost_micro_usd = 0;  // What attempts spent that were cut short, or tried again.

  // Prints the results, or with --json only the summary and the head, to standard error. Returns the exit status.
  int Finish(const RunOptions& options, const std::string& tables, const std::string& summary) const;
};

struct RunHooks {
  // Gets each TrialResult(), also those of earlier invocations: one at a time, and in the plan's order.
  std::function<void(const Json&)> on_result = {};
  // Gets a repeat's trials on the thread that ran them. What it returns is called in the same way as `on_result`.
  std::function<std::function<void()>(const Task&, const std::vector<Trial>&, Backend&)> on_repeat = {};
};

RunOutcome RunAll(const RunOptions& options, Plan& plan, const RunHooks& hooks);

}  // namespace proctor
