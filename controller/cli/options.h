#pragma once

#include <string>
#include <vector>

#include "controller/backends/backend.h"
#include "controller/cli/sweep_flags.h"
#include "controller/model/options.h"
#include "controller/seal/verify.h"

namespace proctor {

inline constexpr int64_t kMaxRepeats = 10'000;
inline constexpr double kMinTimeScale = 0.01;
inline constexpr double kMaxTimeScale = 1000;

struct AuditOptions {
  std::vector<std::string> subjects;
  int threshold = 100;
  bool strict = false;
  bool live = false;
  bool export_unit = false;
  bool resolve = false;
};

struct Options {
  AuditOptions audit;
  VerifyOptions verify;
  BackendOptions backend;
  ModelOptions model;
  SweepOptions sweep;
  std::vector<std::string> node;  // The words after `proctor node`.
  std::string image;
  std::vector<std::string> tasks;
  std::string agent;
  std::vector<std::string> modes;
  std::string agent_dir;
  std::string submission;
  std::string completions;
  std::vector<size_t> pass_at;
  std::string dataset;
  std::string out;
  std::string policy;
  std::string runner_policy;
  std::string events;
  std::string hold;
  std::string run;
  std::string signing_key;
  std::string tsa;
  std::string pubkey;
  std::string csv;
  int64_t repeat = 1;
  double time_scale = 1;
  bool trust_task_policy = false;
  bool json = false;
  bool refresh = false;
  bool bootstrap = false;
  bool dry_run = false;
  bool templates = false;
  bool hide_expected = false;
};

// The built-in defaults, overridden by ./proctor.toml if there is one.
Options DefaultOptions();

}  // namespace proctor
