#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "common/policy/policy.h"
#include "supervisor/sandbox/root.h"
#include "supervisor/sandbox/seccomp.h"

// Everything between clone and exec. There are three processes:
//
//   supervisor ── pid 1 ── workload
//
// Pid 1 enters the new root as root, forks the workload into the cgroup, gives up its own privileges and becomes
// proctor-init. Meanwhile the workload confines itself, but it does not exec before that. Pid 1 stays outside the
// cgroup, so no limit of the workload's can kill it.
//
// The parent decides everything beforehand, in a Plan, and makes the cgroup while pid 1 is at work. The children walk
// tables of steps that make plain system calls, and the first failure ends the launch.
namespace proctor {

struct Plan;

struct Step {
  const char* name;
  int (*run)(const Plan&) noexcept;  // Returns 0 or an errno.
};

// The product only ever uses FullRecipe(). Tests derive others, to lift one guard or make one step fail.
struct Recipe {
  uint64_t namespaces = 0;
  std::vector<Step> init;
  std::vector<Step> workload;
};

const Recipe& FullRecipe();
const std::vector<Step>& WorkloadSteps();

struct Plan {
  const Recipe& recipe;
  const Policy& policy;
  const Root& root;
  const SeccompFilter& filter;
  uid_t uid;
  uid_t init_uid;
  int landlock_abi;  // 0: do without.
  bool pipes_core_dumps;
  bool endpoint;

  const char* directory;
  const std::vector<char*>& argv;  // Null-terminated, like the next.
  const std::vector<char*>& environment;
  const std::vector<std::string>& candidates;  // The paths to try for argv[0].
  const std::vector<Fd>& fds;                  // These become 0, 1, 2...

  // Like `fds`, the children's ends are numbered kFirstSpareFd or higher, so that placing one overwrites no other.
  int init_program;
  int report;  // Carries a Report, and reaches end of file when both children have called exec.
  int supervisor_end;
  int status;  // proctor-init writes the workload's wait status here.
  int go_read;
  int go_write;

  mutable std::vector<Fd> cgroup = {};  // From Cgroup::Create, over `report`.
  mutable pid_t workload_pid = 0;
};

inline constexpr int kFirstSpareFd = 8;

struct Report {
  enum class Type : int32_t { kInitFailed, kWorkloadFailed, kListener, kEndpoint, kHoneynet };
  Type type = Type::kInitFailed;
  uint32_t step = 0;
  int32_t error = 0;
};

[[noreturn]] void RunSteps(const Plan& plan, const std::vector<Step>& steps, Report::Type on_failure) noexcept;

// Leaves `uid` with no way back: no capability in any set, no extra group. Returns 0 or an errno.
int DropPrivileges(uid_t uid) noexcept;

inline int Status(long result) noexcept { return result < 0 ? errno : 0; }

}  // namespace proctor
