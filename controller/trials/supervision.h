#pragma once

#include "controller/model/access.h"
#include "controller/trials/event_handler.h"

namespace proctor {

// The host's work while an agent runs. It attends to the tripwires and, with a `lease`, carries the agent's connections
// to the relay, unread, and stops the agent once its budget is exhausted. Returns once it has ended.
Outcome SuperviseAgent(Session& session, EventHandler& handler, ModelLease* lease, double time_scale);

}  // namespace proctor
