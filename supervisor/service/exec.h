#pragma once

#include <string>
#include <vector>

#include "common/policy/policy.h"
#include "supervisor/service/event_loop.h"

namespace proctor {

// `proctord exec`: one sandbox, joined to our standard streams by pipes so that it never holds a terminal.
// Returns the exit status.
int Exec(EventLoop& loop, Policy policy, std::vector<std::string> argv);

}  // namespace proctor
