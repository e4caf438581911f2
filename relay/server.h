#pragma once

#include "relay/peers.h"
#include "relay/relay.h"

namespace proctor {

// Gives each connection from an allowed peer a thread.
[[noreturn]] void ServeForEver(const Relay& relay, const Fd& listener, const Peers& peers);

}  // namespace proctor
