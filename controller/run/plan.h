#pragma once

#include "controller/datasets/completions.h"
#include "controller/run/options.h"
#include "controller/trials/trial.h"

// What run, grade or validate is going to do, and whether it may.
namespace proctor {

struct Mode {
  std::string label;
  Agent agent;
  std::string dir = {};  // From --mode-agent-dir.
};

struct Plan {
  std::vector<std::filesystem::path> tasks;
  std::vector<Mode> modes;
  std::filesystem::path run;  // Empty: keep no evidence.
  bool needs_solution = false;
  bool uses_model = false;
  bool watches_state = false;
  bool writes_predictions = false;
  bool cross_checks_verifiers = true;
  // If there are any, each is the submission of one repeat of its task.
  std::map<std::string, std::vector<Completion>> completions = {};
  std::map<std::string, Json> libraries = {};  // By the tasks that pin any, once they are fetched.
  // Further records for the run folder, by file name, once all trials are done. It gets the number of errors.
  std::function<std::map<std::string, Json>(size_t)> conclude = {};
};

std::filesystem::path RunFolder(const RunOptions& options);
int64_t Repeats(const RunOptions& options, const Plan& plan, const std::filesystem::path& task);
// Of one mode.
size_t TrialsOfAMode(const RunOptions& options, const Plan& plan);

// All that no agent may see.
std::vector<std::filesystem::path> Secrets(const RunOptions& options, const Plan& plan);

// What has to be known of all tasks before the first runs.
struct PlanSummary {
  MachineSpec largest;  // Without packages.
  std::set<std::set<std::string>> package_sets;
  std::vector<MachineSpec> machines;  // Of each task, without its folders.
  bool may_hold = false;
  size_t tasks_to_list = 0;  // Each takes one more machine.
  std::vector<std::filesystem::path> tasks_with_pins;
  std::map<std::string, std::string> task_hashes;
  std::map<std::string, std::string> preparations;              // Their hashes, by task.
  std::map<std::string, std::string> own_policy_hashes;         // Of the tasks that bring their agent's.
  std::map<std::string, std::string> hashes_without_terminals;  // By the hash of each policy that has "pts".
};

// Reads every task before anything starts, so that bad input costs no VM and no trial.
PlanSummary CheckPlan(const RunOptions& options, const Plan& plan, const RunPolicies& policies);

}  // namespace proctor
