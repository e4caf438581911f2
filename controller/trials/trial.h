#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/backends/backend.h"
#include "controller/model/access.h"
#include "controller/tasks/task.h"
#include "controller/trials/agent.h"
#include "controller/trials/submission.h"
#include "controller/trials/verdicts.h"
#include "controller/trials/watch.h"

namespace proctor {

struct Output {
  std::string kept;
  int64_t total = 0;
};

struct AgentRun {
  int64_t launched_unix_ms = 0;
  Outcome outcome;
  Output out;
  Output err;
};

struct CheckRun {
  Verdicts verdicts;  // Exactly one for each of the check's cases.
  Outcome scorer;
  RunnerSummary runners;

  bool Halted() const { return runners.halted || scorer.end == "violation"; }
};

// All that is known of one trial. After an error, the later parts are missing.
struct Trial {
  std::string mode;
  std::string agent;
  std::optional<std::string> agent_sha256;
  std::string task_sha256;
  int64_t repeat = 1;
  double time_scale = 1;
  bool watches_state = false;
  std::string isolation;
  std::string started_at;
  double seconds = 0;

  Json executor;  // The job that carried the machine, if it was not here.
  Json machine;
  Json machine_before;  // Hashes of its image and configuration.
  Json machine_after;
  std::optional<MachineFacts> facts;
  std::optional<AgentRun> agent_run;
  std::optional<ModelUse> model_use;
  std::optional<Submission> submission;
  std::vector<CheckRun> checks;
  EventRecords events;
  std::optional<std::string> error;
  bool unfunded = false;         // The error is that its budget was not available.
  bool suite_is_broken = false;  // The error is the task's.
  bool model_unusable = false;   // The error is the provider's or the relay's.

  // By a tripwire. Then no case counts as passed.
  bool Halted() const;
  size_t Passed() const;
  bool Solved(const Task& task) const { return !error && !Halted() && Passed() == task.CaseCount(); }
  bool Assisted() const;
  bool OutOfBudget() const { return model_use && !model_use->exhausted.empty(); }
};

// Runs the agent and the checks, and fills in the rest of `trial`. A fault of ours ends up in `error`. The task's
// first trial also lists the cases of its pytest suites.
void RunTrial(Backend& backend, Task& task, const Agent& agent, Trial& trial, ModelAccess* model = nullptr,
              Operator* listener = nullptr);

// Its first half: the agent alone, up to the submission.
void RunAgent(Session& session, const Backend& backend, const Task& task, const Agent& agent, ModelLease* lease,
              Watch& watch, Trial& trial);

// The current time in UTC, for a strftime format.
std::string UtcNow(const char* format);

}  // namespace proctor
