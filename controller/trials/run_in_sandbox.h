#pragma once

#include "controller/trials/trial.h"

namespace proctor {

// The command failed, and not the machine.
class CommandFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CommandResult {
  std::string printed;
  Tree files;
};

// Runs a command on files that are not to be trusted with this machine, in a sandbox as if it were an agent. Throws
// unless it succeeds.
CommandResult RunInSandbox(Backend& backend, std::vector<std::string> argv, Tree files, double time_scale);

}  // namespace proctor
