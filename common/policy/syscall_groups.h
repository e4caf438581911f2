#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "common/config/node.h"

namespace proctor {

using SyscallGroups = std::map<std::string, std::set<std::string>>;  // Each name starts with '@'.

// From policies/syscalls.json. Each known call is in exactly one, so a controller without libseccomp can still refuse
// a misspelt name.
const SyscallGroups& ShippedSyscallGroups();
const std::set<std::string>& KnownSyscalls();

// Turns a policy's system-call name or "@group" into names.
std::set<std::string> ExpandSyscalls(const Node& item, const SyscallGroups& own);

inline constexpr std::array kCallsToStart = {"execve", "sendmsg", "exit_group"};

// The filter allows these only with some arguments, whatever the policy says.
inline bool HasFixedArgumentRules(const std::string& call) {
  return call == "socket" || call == "socketpair" || call == "seccomp" || call == "clone";
}

}  // namespace proctor
