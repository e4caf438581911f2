#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "controller/backends/provider.h"
#include "host-shim/process.h"

namespace proctor {

// Slurm's commands, for the jobs of one sitting. However this process ends, those are cancelled and their folder is
// removed.
class SlurmQueue {
 public:
  struct Status {
    std::string state;
    int64_t restarts = 0;

    bool IsOver() const;
  };

  // Makes `folder`, whose name the jobs take. Throws an InputError if Slurm would refuse them.
  SlurmQueue(std::filesystem::path folder, const Needs& needs, size_t at_once, std::vector<std::string> options);
  SlurmQueue(const SlurmQueue&) = delete;
  SlurmQueue& operator=(const SlurmQueue&) = delete;
  ~SlurmQueue();

  const std::filesystem::path& folder() const { return folder_; }
  size_t longest_array() const { return longest_array_; }

  // Job i looks for its secret under the name "<batch>-<i>". Returns the array's id.
  std::string Submit(size_t batch, size_t jobs) const;
  // By "<array>_<i>". Slurm forgets a job some time after its end.
  std::map<std::string, Status> List() const;
  // The end of what a job printed.
  std::string LastWords(const std::string& job) const;

 private:
  std::vector<std::string> Sbatch(size_t batch, size_t jobs, const char* purpose) const;

  std::filesystem::path folder_;
  Needs needs_;
  size_t at_once_;
  std::vector<std::string> options_;
  size_t longest_array_;
  std::optional<Process> sweeper_;
  Fd lifeline_;  // The sweeper acts when this closes, so it comes after it.
};

}  // namespace proctor
