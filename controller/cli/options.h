#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "controller/cli/sweep_flags.h"
#include "controller/datasets/git/import.h"
#include "controller/run/options.h"
#include "controller/signing/verify.h"
#include "controller/tasks/prepared.h"

namespace proctor {

inline constexpr int64_t kMaxRepeats = 10'000;
inline constexpr double kMinTimeScale = 0.01;
inline constexpr double kMaxTimeScale = 1000;

struct AuditOptions {
  std::vector<std::string> subjects;
  int threshold = 100;
  bool strict = false;
  bool each = false;
  bool live = false;
  bool export_unit = false;
  bool resolve = false;
  bool as_root = false;
};

struct ShellOptions {
  std::string role = "agent";
  std::vector<std::string> command;
  bool terminal = false;
};

struct Options : RunOptions {
  ShellOptions shell;
  AuditOptions audit;
  VerifyOptions verify;
  GitImportOptions git;
  std::vector<std::string> node;  // The words after `proctor node`.
  std::string image;
  std::vector<std::string> tasks;
  std::string completions;
  std::string predictions;  // `grade` reads it, and `run` writes it.
  std::vector<std::string> only;
  std::vector<size_t> pass_at;
  std::string dataset;
  std::string hold;
  std::string run;
  std::vector<std::string> runs;  // Of a report.
  std::string pubkey;
  std::string csv;
  std::string source;  // Of a session's containers.
  std::optional<std::string> verifier_step;
  int64_t vm_memory_mb = 0;  // Of a session. With 0, as for a trial.
  int64_t vm_cpus = 0;
  std::vector<StandIn> stand_ins;
  Upstreams hosts;
  int64_t prune_days = 30;
  bool cheats = false;
  bool refresh = false;
  bool bootstrap = false;
  bool dry_run = false;
  bool templates = false;
  bool hide_expected = false;
  bool pager = true;
};

// The built-in defaults, overridden by ./proctor.toml if there is one.
Options DefaultOptions();

}  // namespace proctor
