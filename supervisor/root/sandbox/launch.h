#pragma once

#include "supervisor/root/sandbox/file_system.h"
#include "supervisor/root/sandbox/process_state.h"

// Everything between clone and exec. There are three processes:
//
//   root ── pid 1 ── workload
//
// Pid 1 enters the new root as root, forks the workload into the cgroup, gives up its own privileges and becomes
// proctor-init. Meanwhile the workload confines itself, but it does not exec before that. Pid 1 stays outside the
// cgroup, so no limit of the workload's can kill it.
//
// A joinable sandbox has no workload. Each of its commands is root's own child, which joins pid 1's namespaces and
// then takes the workload's steps.
//
// The parent decides everything beforehand, in a Plan, and makes the cgroup while pid 1 is at work. The children walk
// tables of steps that make plain system calls, and the first failure ends the launch.
namespace proctor::supervisor {

struct Plan;

struct Step {
  const char* name;
  int (*run)(const Plan&) noexcept;  // Returns 0 or an errno.
  bool blames_command = false;       // Its failure is no failure of a guard.
};

// The product only ever uses FullRecipe(). Tests derive others, to lift one guard or make one step fail.
struct Recipe {
  uint64_t namespaces = 0;
  std::vector<Step> init;
  std::vector<Step> join;
  std::vector<Step> workload;
};

const Recipe& FullRecipe();
const std::vector<Step>& WorkloadSteps();

inline constexpr int kFirstSpareFd = 8;

// Every descriptor that a child needs late is numbered kFirstSpareFd or higher, so that placing one overwrites no
// other.
inline Fd Spare(const Fd& fd) { return Duplicate(fd.get(), kFirstSpareFd); }

struct Plan {
  const Recipe& recipe;
  const SandboxSpec& spec;
  const CommandSpec& command;
  const std::vector<ResourceLimit>& rlimits;
  uid_t uid;
  uid_t init_uid;
  std::vector<Fd> fds;  // These become 0, 1, 2...
  Fd report;            // Carries a Report, and reaches end of file when every child has called exec.
  std::vector<char*> argv = Pointers(command.argv);
  std::vector<char*> environment = Pointers(command.environment);

  // For a command of an image: its ids as the kernel has them. The last of `fds` is then its user namespace.
  std::vector<uid_t> ids = {};

  // For pid 1 and its workload.
  const Root* root = nullptr;
  int landlock_abi = 0;  // 0: do without.
  int supervisor_end = -1;
  Fd network = {};  // A namespace that was made ahead, or the pid 1 of a sandbox whose network it shares.
  Fd init_program = {};
  Fd status = {};  // proctor-init writes the workload's wait status here.
  Pipe go = {};

  // For a command that joins.
  int init_pidfd = -1;
  bool terminal = false;

  mutable std::vector<Fd> cgroup = {};  // Cgroup::WaysIn(). Pid 1 gets them over `report`.
  mutable pid_t workload_pid = 0;
};

struct Report {
  enum class Type : int32_t { kInitFailed, kJoinFailed, kWorkloadFailed, kListener, kEndpoint, kHoneynet };
  Type type = Type::kInitFailed;
  uint32_t step = 0;
  int32_t error = 0;
};

// Returns only if every step succeeds, which no table that ends with an exec does.
void RunSteps(const Plan& plan, const std::vector<Step>& steps, Report::Type on_failure) noexcept;

// Leaves `uid` with no way back: no capability in any set, no extra group. Returns 0 or an errno.
int DropPrivileges(uid_t uid) noexcept;
// What a command of an image does in its place.
int EnterUserNamespace(const Plan& plan) noexcept;
int VerifyUserNamespace(const Plan& plan) noexcept;

// libcap allocates. That is safe after clone here, because the supervisor has one thread.
using Capabilities = std::unique_ptr<_cap_struct, decltype(&cap_free)>;

// On the loopback of the caller's network namespace. None on failure, with errno set.
Fd ListenOnLoopback(uint16_t port) noexcept;

inline int Status(long result) noexcept { return result < 0 ? errno : 0; }

}  // namespace proctor::supervisor
