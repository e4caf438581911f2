#pragma once

#include <set>
#include <string>

#include "common/config/node.h"

namespace proctor {

// Turns a policy's system-call name or "@group" into names. policies/syscalls.json is also the catalogue of known
// names, so a controller without libseccomp can still refuse a misspelt one.
std::set<std::string> ExpandSyscalls(const Node& item);

}  // namespace proctor
