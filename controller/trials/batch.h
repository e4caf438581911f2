#pragma once

#include "controller/trials/trial.h"

// One `grade` request to a machine, and its answers.
namespace proctor {

// What all requests about one task on one machine have in common.
struct Grader {
  Session& session;
  EventHandler& handler;
  const Task& task;
  double time_scale = 1;
  bool watches_state = false;
  bool makes_ahead = false;        // Sandboxes.
  const Grader* scorer = nullptr;  // With --split-vm: the same for the machine that has all that is hidden.
};

// Checks that share one request, and so one transfer of the files.
struct Batch {
  const Tree* submission = nullptr;  // Null if the first of `trees` takes its place.
  std::vector<Tree> trees = {};
  Tree collections = {};
  std::vector<CheckRequest> checks = {};
  std::vector<size_t> case_counts = {};  // 0 for a collection.
  std::vector<double> case_limits_sec = {};
  bool sends_tests = true;  // To the scorer. A command's lie in its runner's tree.
  // Sees each of the scorer's lines first, and returns whether it took it. The others are verdicts.
  std::function<bool(const std::string&)> take_line = {};
};

// Lends `work` a machine that fits the task, outside any trial. What its tripwires report is not kept.
void WithMachine(Backend& backend, const Task& task, const std::function<void(Session&, EventHandler&)>& work);

// Of a `call`, `stdio` or `suite` check.
std::vector<Program> ProgramsOf(const Task& task, const TaskCheck& check);

void AddCheck(const Grader& grader, Batch& batch, ScorerPlan plan, std::vector<Program> programs, size_t cases);
// Adds one to `runs` for each check. A halt ends them, even one that `runs` already ends with.
void RunBatch(const Grader& grader, const Batch& batch, std::vector<CheckRun>& runs);
// Runs a check with no list of cases, to find them. Its lines go to the batch's `take_line`, or become verdicts.
CheckRun RunCollection(const Grader& grader, Batch batch, ScorerPlan plan, std::vector<Program> programs);

}  // namespace proctor
