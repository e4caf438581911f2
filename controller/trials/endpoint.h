#pragma once

#include "controller/model/access.h"
#include "host-shim/session.h"

namespace proctor {

// Carries the agent's connections to the relay, unread, and stops the agent once its budget is exhausted. Returns the
// first message after the agent's end.
Message CarryModelTraffic(Session& session, const ModelLease& lease, double time_scale);

}  // namespace proctor
