#pragma once

#include "supervisor/root/includes.h"

// What a process inherits beside its descriptors, signals and identity. All of it is set anew, so that no setting of
// whoever started the supervisor reaches a workload.
namespace proctor::supervisor {

struct ResourceLimit {
  const char* name;
  __rlimit_resource resource;
  rlimit value;
};

// Raises the supervisor's own hard limits to these where it must, and throws where it cannot.
std::vector<ResourceLimit> PlanResourceLimits(const SandboxSpec& spec, bool pipes_core_dumps);

// These run between clone and exec, and return 0 or an errno.
int ResetProcessState(bool fixed_addresses) noexcept;
int PinToCpus(int count) noexcept;
// False, with errno set, if it fails. It allocates nothing, unlike libcap.
bool SetCapabilities(uint32_t held, uint32_t inherited) noexcept;

}  // namespace proctor::supervisor
