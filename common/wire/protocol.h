#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/policy/policy.h"
#include "common/wire/events.h"

// What the controller and proctord say to each other. proctord keeps nothing from one request to the next.
//
//   controller                                          proctord
//   "renew" with the time and random bytes, if the machine was restored from saved state
//   "hello"                                             "ready" MachineFacts
//   "medium" with the hash of its manifest             "mounted"
//   "agent" AgentRequest, one tree per Folder           "stdout", "stderr", "outcome" Outcome, the workspace's tree
//   "grade" GradeRequest, one tree per Folder           per check: any number of "verdicts", then "stderr",
//                                                       "outcome" of the scorer and "runners" RunnerSummary
//
// While an agent runs, "tunnel" messages may flow both ways, and the controller may send "stop". While any sandbox
// runs, proctord sends each "event", with its phase. After one that says "held", the controller sends "resume" or
// "halt". After a check that was halted, no other is run. "fault" may take the place of any reply, and ends the
// conversation.
namespace proctor {

inline constexpr int kProtocolVersion = 5;

// In the guest. Each side replaces its own file with its latest frame.
inline constexpr const char* kMailboxDir = "/run/proctor/mailbox";
inline constexpr const char* kToGuestFile = "to-guest";
inline constexpr const char* kToHostFile = "to-host";

// Where the agent/ folder of a medium is copied to.
inline constexpr const char* kMediumAgentDir = "/var/lib/proctor/agent";

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, memory_mb, processes, cpus, storage_mb, files, file_size_mb, open_files,
                                   output_kb, wall_sec, cpu_sec)

struct MachineFacts {
  int protocol = 0;
  std::string version;
  std::string kernel;
  std::string cgroups;  // "v2" or "hybrid".
  int landlock_abi = 0;
  std::vector<std::string> interfaces;
  // From /proc/self/status in the preflight's sandbox: what the kernel says of its capabilities and filters.
  std::map<std::string, std::string> test_sandbox = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MachineFacts, protocol, version, kernel, cgroups, landlock_abi, interfaces,
                                   test_sandbox)

inline constexpr const char* kWorkspaceDir = "/workspace";
inline constexpr const char* kInstructionPath = "/task/instruction.md";
inline constexpr int64_t kPageBytes = 4096;

// A tree that follows the request: where it appears in the sandbox, and the room that it needs.
struct Folder {
  std::string path;
  int64_t bytes = 0;  // With each file and link rounded up to whole pages.
  int64_t entries = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Folder, path, bytes, entries)

// What a submission may add to its starting workspace, and a build to the submission.
inline constexpr int64_t kMaxAddedBytes = int64_t{64} << 20;
inline constexpr int64_t kMaxAddedEntries = 10'000;

// The model endpoint, on the agent's own loopback. No server that the agent starts can want a port below 1024.
inline constexpr uint16_t kEndpointPort = 402;

// A file that only Landlock keeps a sandbox from reading. A live audit asks for it.
inline constexpr const char* kLandlockCanary = "/etc/landlock-canary";

struct AgentRequest {
  std::string policy;
  Limits limits;
  std::vector<std::string> argv;
  Folder workspace;
  std::vector<Folder> read_only;
  bool all_writable = true;
  std::vector<std::string> writable;              // Otherwise: these paths of the workspace, in place.
  std::map<std::string, std::string> binds = {};  // Read-only: a path in the sandbox, and its source on the machine.
  std::map<std::string, std::string> environment = {};
  bool endpoint = false;
  bool landlock_canary = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AgentRequest, policy, limits, argv, workspace, read_only, all_writable, writable,
                                   binds, environment, endpoint, landlock_canary)

// What a runner may be asked to run.
struct Program {
  std::vector<std::string> argv;
  std::vector<size_t> trees = {};  // Its workspace is a new, writable merge of these. Without any it is the submission.
  bool builds = false;             // What it leaves in its workspace becomes the submission of later runners.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, argv, trees, builds)

struct CheckRequest {
  std::string plan;  // For the scorer. proctord passes it on unread.
  std::vector<Program> programs;
  double wall_sec = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckRequest, plan, programs, wall_sec)

struct GradeRequest {
  std::string runner_policy;
  Limits runner_limits;
  std::string scorer_policy;
  Folder tests;
  std::vector<Folder> trees;  // The first is the submission.
  std::vector<CheckRequest> checks;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GradeRequest, runner_policy, runner_limits, scorer_policy, tests, trees, checks)

// How a sandbox ended. It is produced only once the sandbox's cgroup is empty.
struct Outcome {
  std::string end;  // "exited", "timeout", "cpu" (out of CPU time), "oom", "violation" or "stopped" (on request).
  int exit_code = -1;
  int signal = 0;
  double wall_sec = 0;
  double cpu_sec = 0;
  int64_t uid = 0;
  int landlock_abi = 0;  // 0 if Landlock was not in force.
  std::vector<Violation> violations;
  int64_t supervisor_peak_kb = 0;  // The most that proctord has had resident so far.
  bool gave_up_a_call = false;     // An agent did not wait for some answer of its endpoint's.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, end, exit_code, signal, wall_sec, cpu_sec, uid, landlock_abi, violations,
                                   supervisor_peak_kb, gave_up_a_call)

struct RunnerSummary {
  int64_t started = 0;
  int64_t first_uid = 0;
  int landlock_abi = 0;
  std::vector<Violation> violations;
  bool halted = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunnerSummary, started, first_uid, landlock_abi, violations, halted)

}  // namespace proctor
