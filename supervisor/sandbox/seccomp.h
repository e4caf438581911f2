#pragma once

#include <linux/filter.h>

#include <optional>
#include <string>
#include <vector>

#include "common/config/policy.h"

namespace proctor {

using BpfProgram = std::vector<sock_filter>;

// The kernel runs both programs and takes the stricter answer. There are two because libseccomp cannot say "allow,
// except with these arguments" in one.
struct SeccompFilter {
  BpfProgram arguments;  // Refuses dangerous arguments, whatever the policy says.
  BpfProgram allowlist;
};

// `pin_core_limit` keeps the workload from changing RLIMIT_CORE.
SeccompFilter CompileFilter(const SyscallRules& rules, bool pin_core_limit);

// Refuses one waiting call of the recorded class and returns its name. Nullopt if its caller has died meanwhile.
std::optional<std::string> RefuseRecordedCall(int listener);

}  // namespace proctor
