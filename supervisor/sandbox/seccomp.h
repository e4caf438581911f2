#pragma once

#include <linux/filter.h>

#include <vector>

#include "common/policy/policy.h"

namespace proctor {

using BpfProgram = std::vector<sock_filter>;

// The kernel runs both programs and takes the stricter answer. There are two because libseccomp cannot say "allow,
// except with these arguments" in one.
struct SeccompFilter {
  BpfProgram arguments;  // Refuses dangerous arguments: the policy's, and some whatever it says.
  BpfProgram allowlist;
};

// `pin_core_limit` keeps the workload from changing RLIMIT_CORE.
SeccompFilter CompileFilter(const SyscallRules& rules, bool pin_core_limit);

}  // namespace proctor
