#pragma once

#include <map>
#include <vector>

#include "common/policy/policy.h"

namespace proctor {

// A policy's classes, from loose to strict.
enum class CallClass { kAllow, kAbsent, kDeny, kRecord };

struct ProfileRule {
  CallClass action;
  std::vector<ArgumentTest> tests;
  std::string place;
};

// What a seccomp profile says, once the rules that do not apply here are gone.
struct ProfileRules {
  CallClass fallback = CallClass::kDeny;
  std::map<std::string, std::vector<ProfileRule>> by_call;
  std::set<std::string> changed_actions;  // Those that no class equals.
};

ProfileRules ReadProfileRules(const Node& profile);

}  // namespace proctor
