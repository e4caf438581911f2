#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/fd.h"

namespace proctor {

std::optional<std::filesystem::path> FindProgram(const std::string& name);

// A child that does not outlive this object or, on Linux, this process. It has a session of its own, so Ctrl-C
// reaches only us, and we end it in good order. It starts with no signal ignored or blocked.
class Process {
 public:
  struct Options {
    int input = -1;                // Its standard input; otherwise /dev/null.
    int output = -1;               // Its standard output; otherwise merged with its standard error.
    std::vector<int> shared = {};  // Its descriptors from 3 on.
    bool inherit_environment = false;
    int stop_signal = SIGKILL;
  };

  Process(const std::vector<std::string>& argv, const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  // Its standard error, and by default its output. Readable when ReadOutput() has work to do.
  int output_fd() const { return output_.get(); }
  // Never blocks. Returns what is new, and remembers the end of it all.
  std::string ReadOutput();
  const std::string& output_tail() const { return tail_; }

  // Waits for the end of its output and for its exit. Returns the status as a shell would.
  int Wait(const std::function<void(const std::string&)>& on_output = {});

 private:
  pid_t pid_ = -1;
  int stop_signal_;
  Fd output_;
  std::string tail_;
};

// Runs a program to its end. Returns what it printed, or throws the end of that if it fails.
std::string RunProgram(const std::vector<std::string>& argv, const Process::Options& options = {});

}  // namespace proctor
