#pragma once

// What proctord needs of systemd. The first three are its documented, stable protocols, written out because libsystemd
// would bring five more libraries into a root process, and their loading into every start.
namespace proctor {

bool SystemdIsInit();

// Does nothing unless we are a service of Type=notify. A message that is lost shows as systemd's time-out.
void NotifySystemd(const char* message);

// 0 unless we are a service with a watchdog.
double WatchdogSeconds();

// Has systemd move this process into a new scope with Delegate=yes, and waits until it has.
void EnterDelegatedScope();

}  // namespace proctor
