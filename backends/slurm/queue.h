#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "backends/provider.h"
#include "common/host/process.h"

namespace proctor {

// Slurm's commands, for the jobs of one invocation. However this process ends, those are cancelled and their folder is
// removed.
class SlurmQueue {
 public:
  struct Status {
    std::string state;
    int64_t restarts = 0;

    bool IsOver() const;
  };

  // Makes `folder`, whose name the jobs take. Throws an InputError if Slurm would refuse them.
  SlurmQueue(std::filesystem::path folder, const MachineSpec& spec, size_t at_once, std::vector<std::string> options);
  SlurmQueue(const SlurmQueue&) = delete;
  SlurmQueue& operator=(const SlurmQueue&) = delete;
  ~SlurmQueue();

  const std::filesystem::path& folder() const { return folder_; }
  size_t longest_array() const { return longest_array_; }

  // Job i looks for its secret under the name "<batch>-<i>". Returns the array's id, or nothing if so many would pass a
  // limit on submitted jobs.
  std::optional<std::string> Submit(size_t batch, size_t jobs) const;
  // By "<array>_<i>". Slurm forgets a job some time after its end.
  std::map<std::string, Status> List() const;
  // The end of what a job printed.
  std::string LastWords(const std::string& job) const;

 private:
  std::vector<std::string> Sbatch(size_t batch, size_t jobs, const char* purpose) const;

  std::filesystem::path folder_;
  MachineSpec spec_;
  size_t at_once_;
  std::vector<std::string> options_;
  size_t longest_array_;
  std::optional<Process> sweeper_;
  Fd lifeline_;  // The sweeper acts when this closes, so it comes after it.
};

}  // namespace proctor
