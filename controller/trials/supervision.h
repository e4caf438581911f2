#pragma once

#include "controller/model/access.h"
#include "controller/trials/watch.h"

namespace proctor {

// The host's work while an agent runs. It attends to the tripwires and, with a `lease`, carries the agent's connections
// to the relay, unread, and stops the agent once its budget is exhausted. Returns the first message after its end.
Message SuperviseAgent(Session& session, Watch& watch, ModelLease* lease, double time_scale);

}  // namespace proctor
