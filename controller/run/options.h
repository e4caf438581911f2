#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/provider.h"
#include "controller/model/options.h"
#include "controller/show/screen.h"

namespace proctor {

inline constexpr int64_t kAutoJobs = 0;
inline constexpr int64_t kMaxJobs = 512;

struct SweepOptions {
  std::optional<int64_t> jobs;
  bool resume = false;
  bool retry_errors = false;
  std::string executor = "here";
  std::vector<std::string> slurm_options;
  std::string slurm_listen;
  std::string slurm_dir;
};

// What the command line and proctor.toml say about a run.
struct RunOptions {
  BackendOptions backend;
  ModelOptions model;
  SweepOptions sweep;
  ScreenOptions screen;
  std::string agent;
  std::vector<std::string> modes;
  std::string agent_version;
  std::string agent_dir;
  std::vector<std::string> mode_agent_dirs;
  std::string submission;
  std::string out;
  std::string policy;
  std::string runner_policy;
  std::string events;
  std::string signing_key;
  std::string tsa;
  std::string verifier;                       // A view, in place of the prepared one.
  std::map<std::string, std::string> values;  // Of --env.
  int64_t repeat = 1;
  double time_scale = 1;
  bool cross_check = false;
  bool split_vm = false;
  bool pool = true;
  bool follow = false;
  bool fetch = false;
  bool trust_task_policy = false;
  bool json = false;
};

// Refuses what does not go together.
void CheckSweepOptions(const RunOptions& options);

// Where this process keeps its jobs' secrets.
std::filesystem::path SlurmFolder(const SweepOptions& options);

}  // namespace proctor
