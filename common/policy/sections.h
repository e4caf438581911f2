#pragma once

#include "common/policy/policy.h"

// The readers of a policy's parts. Each lays its part of one file over what `policy` has inherited.
namespace proctor {

// `ceiling` may be null.
void ReadMounts(const Node& list, const Policy* ceiling, Policy& policy);
void ReadDecoys(const Node& list, Policy& policy);
void ReadSyscalls(const Node& table, const Policy* ceiling, SyscallRules& rules);

// Drops any of the shipped standard files that overlaps `path`.
void MakeRoom(const std::string& path, Policy& policy);

// Refuses mounts, decoys and the honeynet's files that need the same place.
void RejectContradictions(const Policy& policy);

void RejectLoosening(bool loosens, const Node& node, std::string_view what);

}  // namespace proctor
