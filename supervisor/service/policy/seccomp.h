#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include <string>
#include <vector>

#include "common/policy/policy.h"

namespace proctor::supervisor::service {

using BpfProgram = std::vector<sock_filter>;

// The kernel runs both programs and takes the stricter answer. There are two because libseccomp cannot say "allow,
// except with these arguments" in one.
struct SeccompFilter {
  BpfProgram arguments;  // Refuses dangerous arguments: the policy's, and some whatever it says.
  BpfProgram allowlist;
};

// All that libseccomp is told for one program.
class FilterSource {
 public:
  explicit FilterSource(uint32_t fallback) : fallback_(fallback) {}

  // A name that this libseccomp does not know gets no rule, so the allowlist answers it with ENOSYS.
  void Add(uint32_t action, const std::string& name, std::vector<scmp_arg_cmp> conditions = {}) {
    rules_.push_back({action, name, std::move(conditions)});
  }

  // Two sources that differ have different texts.
  std::string Text() const;
  BpfProgram Compile() const;

 private:
  struct Rule {
    uint32_t action;
    std::string name;
    std::vector<scmp_arg_cmp> conditions;
  };

  uint32_t fallback_;
  std::vector<Rule> rules_;
};

// `pin_core_limit` keeps the workload from changing RLIMIT_CORE.
FilterSource ArgumentSource(const SyscallRules& rules, bool pin_core_limit);
FilterSource AllowlistSource(const SyscallRules& rules);

// For the service itself.
FilterSource ServiceSource();

// These compile only what the build has not.
BpfProgram ProgramOf(const FilterSource& source);
SeccompFilter CompileFilter(const SyscallRules& rules, bool pin_core_limit);

}  // namespace proctor::supervisor::service
