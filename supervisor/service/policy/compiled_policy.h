#pragma once

#include <map>
#include <string>
#include <vector>

#include "supervisor/root/requests.h"
#include "supervisor/service/policy/seccomp.h"

// Turns a policy into what root takes: mounts, limits and a compiled filter.
namespace proctor::supervisor::service {

using Variables = std::map<std::string, std::string>;

// Compiled once for any number of sandboxes.
struct CompiledPolicy {
  CompiledPolicy(Policy source, const MachineInfo& machine)
      : policy(std::move(source)), filter(CompileFilter(policy.syscalls, machine.pipes_core_dumps)) {}

  Policy policy;
  SeccompFilter filter;
};

// What one sandbox gets beyond its policy.
struct SandboxSetup {
  std::vector<std::string> argv = {};  // Without any it is joinable.
  std::string directory = "/";
  Variables environment = {};                     // On top of the policy's.
  std::vector<MountSpec> binds = {};              // After the policy's mounts.
  std::map<std::string, std::string> files = {};  // Read-only, by path.
  ObjectId root = 0;                              // An image's volume.
  std::string user = {};                          // In that image.
  ObjectId network_of = 0;
  uint16_t port = 0;
  bool landlock_canary = false;
  bool end_on_oom = true;
  bool pinned = true;  // To as many CPUs as its limits give it.
  bool fixed_addresses = false;
  double stack_share = 0.5;  // Of its memory. Endless recursion should end one process, and not the sandbox.
};

// A read-only one.
MountSpec Bind(std::string source, std::string path);
// Adds what every runner has.
SandboxSetup AsRunner(SandboxSetup setup);
// Puts proctor-standby before its command, which then waits for a word on descriptor 3.
SandboxSetup OnStandby(SandboxSetup setup, const Policy& policy);

// The spec lacks its id, and what depends on the descriptors that go with it.
SandboxSpec DescribeSandbox(const CompiledPolicy& compiled, const Limits& limits, const SandboxSetup& setup,
                            const MachineInfo& machine, uid_t uid);
CommandSpec DescribeCommand(const std::vector<std::string>& argv, const Variables& environment,
                            const std::string& directory);

}  // namespace proctor::supervisor::service
