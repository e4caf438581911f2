#pragma once

#include "common/wire/protocol.h"
#include "supervisor/sandbox/kernel.h"
#include "supervisor/service/channel.h"

namespace proctor {

// Workspace in, agent, kill and confirm empty, workspace out.
void RunAgent(const Kernel& kernel, Channel& channel, const AgentRequest& request);

}  // namespace proctor
