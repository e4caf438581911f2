#pragma once

#include "controller/shell/view.h"

namespace proctor {

// Runs a command in a new sandbox, joined to our own standard streams, and returns the exit status that `proctor shell`
// has. With `on_terminal`, our standard input must be a terminal, and the command gets one too.
int RunShell(Session& session, const SandboxView& view, const std::vector<std::string>& argv, bool on_terminal);

}  // namespace proctor
