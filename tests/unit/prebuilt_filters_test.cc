#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "common/base/install.h"
#include "supervisor/service/policy/prebuilt.h"
#include "supervisor/service/policy/seccomp.h"

namespace proctor::supervisor::service {
namespace {

bool IsPrebuilt(const FilterSource& source) {
  return std::ranges::count(PrebuiltFilters(), source.Text(), &PrebuiltFilter::source) == 1;
}

bool SameProgram(const BpfProgram& a, const BpfProgram& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof a[0]) == 0;
}

TEST(PrebuiltFilters, AreWhatLibseccompCompilesNow) {
  for (const char* name : {"agent.json", "honeynet.json", "runner.json", "scorer.json", "test-runner.json"}) {
    const SyscallRules rules = LoadPolicy(PoliciesDir() / name).syscalls;
    for (const bool pin_core_limit : {false, true}) {
      const FilterSource arguments = ArgumentSource(rules, pin_core_limit);
      const FilterSource allowlist = AllowlistSource(rules);
      const SeccompFilter filter = CompileFilter(rules, pin_core_limit);
      EXPECT_TRUE(IsPrebuilt(arguments) && IsPrebuilt(allowlist)) << name;
      EXPECT_TRUE(SameProgram(filter.arguments, arguments.Compile())) << name;
      EXPECT_TRUE(SameProgram(filter.allowlist, allowlist.Compile())) << name;
    }
  }
  EXPECT_TRUE(IsPrebuilt(ServiceSource()));
  EXPECT_TRUE(SameProgram(ProgramOf(ServiceSource()), ServiceSource().Compile()));
}

TEST(PrebuiltFilters, ServeNoPolicyThatDiffers) {
  const auto is_prebuilt = [](const std::string& change) {
    const SyscallRules rules = ParsePolicy(R"({"extends": "runner")" + change + "}", "p.json").syscalls;
    return IsPrebuilt(ArgumentSource(rules, false)) && IsPrebuilt(AllowlistSource(rules));
  };
  EXPECT_TRUE(is_prebuilt(""));
  for (const char* change : {
           R"(, "socket_families": [])",
           R"(, "syscalls": {"absent": ["chdir"]})",
           R"(, "syscalls": {"deny": ["ptrace"]})",
           R"(, "syscalls": {"arguments": [{"call": "kill", "only_if": [{"index": 1, "op": "==", "value": 0}]}]})",
           R"(, "syscalls": {"arguments": [{"call": "kill", "never_if": [{"index": 1, "op": "==", "value": 9}]}]})",
       }) {
    EXPECT_FALSE(is_prebuilt(change)) << change;
  }
}

}  // namespace
}  // namespace proctor::supervisor::service
