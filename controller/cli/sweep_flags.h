#pragma once

#include <filesystem>
#include <optional>

#include "common/config/node.h"

namespace CLI {
class App;
}

namespace proctor {

struct Options;

inline constexpr int64_t kAutoJobs = 0;
inline constexpr int64_t kMaxJobs = 512;

struct SweepOptions {
  std::optional<int64_t> jobs;
  bool resume = false;
  std::string executor = "here";
  std::vector<std::string> slurm_options;
  std::string slurm_listen;
  std::string slurm_dir;
};

void AddSweepFlags(CLI::App& command, Options& options);
// From proctor.toml. Adds its keys to `known`.
void ReadSweepOptions(const Node& root, Options& options, std::vector<std::string>& known);
// Refuses what does not go together.
void CheckSweepOptions(const Options& options);

// Where this process keeps its jobs' secrets.
std::filesystem::path SlurmFolder(const SweepOptions& options);

}  // namespace proctor
