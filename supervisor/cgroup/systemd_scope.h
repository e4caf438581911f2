#pragma once

namespace proctor {

// Has systemd move this process into a new scope with Delegate=yes, and waits until it has.
void EnterDelegatedScope();

}  // namespace proctor
