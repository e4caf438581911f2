#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "common/policy/policy.h"
#include "supervisor/root/requests.h"

// What a sandbox is told about its system. Programs size their heaps and their pools by it, so the figures are the
// sandbox's own limits, and not the machine's.
namespace proctor::supervisor::service {

// These two are no more than the machine has.
int64_t MemoryBytes(const Limits& limits, const MachineInfo& machine);
int CpuCount(const Limits& limits, const MachineInfo& machine);  // Rounded up.

// Their contents, by path. Those whose place the policy takes are left out.
std::map<std::string, std::string> SystemFiles(const Policy& policy, const Limits& limits, const MachineInfo& machine,
                                               uid_t uid);

}  // namespace proctor::supervisor::service
