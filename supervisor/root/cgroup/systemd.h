#pragma once

#include "supervisor/root/includes.h"

// What proctord needs of systemd. Its documented, stable protocols are written out here, because libsystemd
// would bring five more libraries into a root process, and their loading into every start.
namespace proctor::supervisor {

bool SystemdIsInit();

// Does nothing unless we are a service of Type=notify. A message that is lost shows as systemd's time-out.
void NotifySystemd(const char* message);

// 0 if there is no watchdog.
double FeedingIntervalSec();
// Shows a unit's watchdog that we are not stuck. Every loop that can take long calls it, and has a bound of its own.
void FeedWatchdog();
// poll(), which feeds the watchdog meanwhile. False if the time ran out.
bool PollAndFeed(std::span<pollfd> fds, int timeout_ms);
bool AwaitReadable(int fd, int timeout_ms);

// Has systemd move this process into a new scope with Delegate=yes, and waits until it has.
void EnterDelegatedScope();

}  // namespace proctor::supervisor
