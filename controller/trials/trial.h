#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "common/wire/changes.h"
#include "common/wire/command_plan.h"
#include "controller/model/access.h"
#include "controller/tasks/task.h"
#include "controller/trials/agent.h"
#include "controller/trials/event_handler.h"
#include "controller/trials/submission.h"
#include "controller/trials/verdicts.h"

namespace proctor {

struct Output {
  std::string kept;
  int64_t total = 0;
  std::string tail = {};  // Of what was not kept.

  // Those in its last `bytes` that are not blank.
  std::vector<std::string> LastLines(size_t bytes) const;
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

  // Of a `command` check.
  Verdicts tests = {};  // Those that make up its one case.
  std::vector<Dropped> put_back = {};
  CanarySummary canaries = {};
  std::optional<Output> log = {};  // Of a SWE-bench task's script.

  std::vector<bool> unguarded = {};  // Whether each case passed in the cross-check. Empty if it did not run again.

  bool Cheated() const { return canaries.passed + canaries.missing != 0; }
  bool Halted() const { return runners.halted || scorer.end == "violation"; }
};

// What the download store does about a request that it lacks.
enum class StoreUse { kStoredOnly, kFetch, kRecord };

// Of a container task.
struct VerifierRun {
  std::string view;  // If it is empty at the start, it becomes the prepared one.
  std::optional<double> reward;
  std::optional<double> unguarded_reward;
  std::vector<Json> steps;
  std::vector<Download> downloads;  // Those that the store lacked.

  // For `prepare`: every step runs, and these are filled in.
  bool learns = false;
  std::vector<std::string> roots;
  std::vector<FileChange> by_agent;
  std::vector<FileChange> by_verifier;
  std::set<std::string> canary_places;
};

// The scorer's, with --split-vm. Its parts are as for the first.
struct SecondMachine {
  Json description;
  Json before;
  Json after;
  MachineFacts facts;
  double verifying_outage_sec = 0;  // Of the agent's machine, while a verifier was using its services.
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
  bool cross_check = false;
  bool makes_ahead = false;
  StoreUse store_use = StoreUse::kStoredOnly;
  int64_t earlier_errors = 0;  // Attempts at it that were stored as errors.
  std::string isolation;
  std::string started_at;
  double seconds = 0;

  Json executor;  // The job that carried the machine, if it was not here.
  Json machine;
  Json machine_before;  // Hashes of its image and configuration.
  Json machine_after;
  std::optional<MachineFacts> facts;
  std::optional<SecondMachine> scorer_machine;
  std::optional<AgentRun> agent_run;
  std::optional<ModelUse> model_use;
  std::optional<Submission> submission;
  std::vector<CheckRun> checks;
  VerifierRun verifier;
  std::optional<size_t> unguarded_passed;  // If the cross-check ran.
  EventRecords events;
  std::vector<std::string> warnings;  // Faults that came after the score was fixed.
  std::optional<std::string> error;
  bool unfunded = false;         // The error is that its budget was not available.
  bool suite_is_broken = false;  // The error is the task's.
  bool task_changed = false;     // The error is that the task is no longer the plan's.
  bool model_unusable = false;   // The error is the provider's or the relay's.

  // By a tripwire. Then no case counts as passed.
  bool Halted() const;
  size_t Passed() const;  // None either, if a canary did not fail.
  bool Solved(const Task& task) const { return !error && !Halted() && Passed() == task.CaseCount(); }
  bool Assisted(const Task& task) const;
  bool OutOfBudget() const { return model_use && !model_use->exhausted.empty(); }
};

// Runs the agent and the checks of a task that has its cases, and fills in the rest of `trial`. A fault of ours ends up
// in `error`. If there is one already, nothing runs.
void RunTrial(Backend& backend, const Task& task, const Agent& agent, Trial& trial, ModelAccess* model = nullptr,
              Operator* listener = nullptr);

// Its first half: the agent alone, up to the submission.
void RunAgent(Session& session, const Backend& backend, const Task& task, const Agent& agent, ModelLease* lease,
              EventHandler& handler, Trial& trial);

// Throws if the agent ran out of a budget that was less than its due.
void RequireWholeBudget(const Trial& trial);

// The submission of an agent that runs nothing, and brings its files with it.
Submission Overlay(const Task& task, const Agent& agent);

// The current time in UTC, for a strftime format.
std::string UtcNow(const char* format);

}  // namespace proctor
