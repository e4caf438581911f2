#pragma once

#include "controller/cli/options.h"
#include "controller/datasets/completions.h"
#include "controller/trials/trial.h"

// What run, grade or validate is going to do, and whether it may.
namespace proctor {

struct Mode {
  std::string label;
  Agent agent;
};

struct Plan {
  std::vector<std::filesystem::path> tasks;
  std::vector<Mode> modes;
  std::filesystem::path run;  // Empty: keep no evidence.
  bool needs_solution = false;
  bool uses_model = false;
  bool watches_state = false;
  // If there are any, each is the submission of one repeat of its task.
  std::map<std::string, std::vector<Completion>> completions = {};
  // Further records for the run folder, by file name, once all trials are done. It gets the number of errors.
  std::function<std::map<std::string, Json>(size_t)> conclude = {};
};

std::filesystem::path RunFolder(const Options& options);
int64_t Repeats(const Options& options, const Plan& plan, const std::filesystem::path& task);
// Of one mode.
size_t TrialsOfAMode(const Options& options, const Plan& plan);

// All that no agent may see.
std::vector<std::filesystem::path> Secrets(const Options& options, const Plan& plan);

// What has to be known of all tasks before the first runs.
struct PlanSurvey {
  Needs largest;  // Without packages.
  std::set<std::set<std::string>> package_sets;
  bool may_hold = false;
  std::map<std::string, std::string> task_hashes;
  std::map<std::string, std::string> own_policy_hashes;  // Of the tasks that bring their agent's.
};

// Reads every task before anything starts, so that bad input costs no VM and no trial.
PlanSurvey CheckPlan(const Options& options, const Plan& plan, const RunPolicies& policies);

}  // namespace proctor
