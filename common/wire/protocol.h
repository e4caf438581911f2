#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/guest_paths.h"
#include "common/policy/policy.h"
#include "common/text/json.h"
#include "common/wire/events.h"

// The session protocol: what the host and proctord say to each other. Both ends must be of one version.
//
// The host sends "requests", whose field "batch" lists objects with an "op" and its arguments. Batches start in order
// and may overlap. Within one, each request starts when the last has finished, and the first failure cancels the rest.
// A request that has an "id" gets a "result" with that "id" and a "result", or an "error" with a "code" and a
// "message". The host names every volume, sandbox, exec and stream, so a request need not wait for another's answer.
// stream.h has the messages of streams. A stream is open from when the batch that names it arrives.
//
//   op               arguments (? marks those that may be left out)                  result
//   hello                                                                            MachineFacts
//   renew            unix_ms, seed                     these three only in a VM,
//   iso.use          sha256                            and before any object is made
//   port.open        Its result, and every later message either way, crosses the data port.
//   reset            Cancels all other requests and destroys every object.
//   volume.create    volume, bytes, files, image?, ids_of?   With an image, it holds the changes to that.
//   volume.put       volume, stream                    A tree, as in tree_stream.h. It replaces nothing.
//   volume.place     volume, path, stream?, fresh?     A folder in an image's volume, and a tree laid over it.
//   volume.changes   volume, stream, paths?, hashes?   What differs from the image, as in changes.h.
//   volume.apply     volume, stream, source?           The stream has paths, each ending with a NUL. Each becomes what
//                                                      it is in `source`, or else in the volume's own image.
//   volume.get       volume, stream, paths?, bytes?, files?
//   volume.copy      volume, sources, paths?, bytes?, files?                         dropped
//   volume.destroy   volume
//   sandbox.create   sandbox, policy, limits?, volumes? [{volume, path, writable?}], uid, landlock_abi
//                    binds? {path: source}, environment?, directory?, joinable?,
//                    terminals?, runner?, port?, argv?, stdin?, stdout?, stderr?,
//                    phase?, network_of?, and for an image: root, user?,
//                    files? {path: text}, live? {volume, paths}
//   sandbox.listen   sandbox, port, steered?           Steered, it also gets all connections to kSteeredAddress.
//   sandbox.connect  sandbox, hub, number              Puts it on the hub's bridge, as HostAddress(number).
//   sandbox.pause, sandbox.resume, sandbox.stop   sandbox   The last kills it, and keeps its name and outcome.
//   sandbox.destroy  sandbox                                                         Outcome
//   exec             exec, sandbox, argv, environment?, directory?, timeout_sec?, user?,
//                    and stdin?, stdout?, stderr? or else terminal {stream, rows, columns}
//   kill             exec, signal?                     Without a signal, all that it started is killed.
//   resize           exec, rows, columns
//   agent            AgentRequest
//   grade, runners   GradeRequest
//
//   event       fields
//   connected   sandbox, port, stream                  The guest names this stream, and the name has a '/'.
//   tripped     sandbox, phase, and an Event's         Its data is the Event's report.
//   exited      exec, end, exit_code, signal, wall_sec, cpu_sec   After all that the command wrote before its end.
//   ended       sandbox, outcome
//   checked     scorer (an Outcome), runners (a RunnerSummary)
//   fault       Its data says why. The session is over, and every sandbox has been killed.
//
// At any time the host may send "ping", for a "pong", or "waited", with the "sec" for which a VM lacked a host's CPU.
//
// `agent` reads one tree for each of its Folders, from the streams InputStream(0), InputStream(1)... It runs the
// sandbox kAgentSandbox, and after that has "ended" it sends "stdout", "stderr" and the workspace as "submission". If
// only some paths are writable, that tree has those alone, and "hashes" follows: all the workspace, with each file's
// SHA-256 as its contents. `grade` reads its trees likewise. For each check it sends VerdictStream() and LogStream(),
// and then "checked". After a check that was halted, no other is run. In these, any failure is a fault.
//
// A `grade` that is `remote` has no trees and no programs. Those go to another machine as `runners`, which has no tests
// and no plans. Each check's LauncherStream() joins the two, as in remote_runner.h. The scorer's machine ends it, and
// then the other sends a "checked" of its own, without a "scorer".
namespace proctor {

inline constexpr int kProtocolVersion = 9;

// Of one session.
inline constexpr size_t kMaxBatchRequests = 256;
inline constexpr size_t kMaxPendingRequests = 1024;
inline constexpr size_t kMaxVolumes = 256;
inline constexpr size_t kMaxSandboxes = 64;
inline constexpr size_t kMaxListeners = 16;  // Of one sandbox.
inline constexpr size_t kMaxExecs = 256;     // One counts until all that it started has ended.
inline constexpr size_t kMaxStreams = 1024;  // Besides each sandbox's connections.
inline constexpr size_t kMaxNameBytes = 64;  // Of ASCII letters, digits and "._-".

// The code of a failed request. The session goes on.
inline constexpr const char* kInvalidCode = "invalid";         // It is malformed, or can never be done.
inline constexpr const char* kNotFoundCode = "not-found";      // No such object, program or folder.
inline constexpr const char* kExistsCode = "exists";           // The name or path is taken.
inline constexpr const char* kWrongStateCode = "wrong-state";  // It cannot be done now, or not any more.
inline constexpr const char* kLimitCode = "limit";
inline constexpr const char* kCannotExecuteCode = "cannot-execute";
inline constexpr const char* kCancelledCode = "cancelled";  // By an earlier failure in its batch, or by a reset.

class RequestError : public std::runtime_error {
 public:
  RequestError(std::string error_code, const std::string& message)
      : std::runtime_error(message), code(std::move(error_code)) {}

  std::string code;
};

inline constexpr const char* kAgentSandbox = "agent";
inline std::string InputStream(size_t index) { return "in-" + std::to_string(index); }
inline std::string VerdictStream(size_t check) { return "verdicts-" + std::to_string(check); }
inline std::string LauncherStream(size_t check) { return "launcher/" + std::to_string(check); }
inline std::string LogStream(size_t check) { return "log-" + std::to_string(check); }

// Where the agent/ folder of a data ISO is copied to. It holds agents and libraries, each in a folder of its own.
inline constexpr const char* kDataIsoAgentDir = "/var/lib/proctor/agent";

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
inline constexpr const char* kWritableListPath = "/task/writable.txt";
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

inline constexpr uint16_t kStorePort = 403;

// As packaging/guest/connect-host gives them.
inline constexpr int kHubNumber = 2;
inline std::string HostAddress(int number) { return "172.30.0." + std::to_string(number); }

// What a sandbox has for its root in place of its policy's mounts, unless `name` is empty.
struct RootRequest {
  std::string name;
  std::string user;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RootRequest, name, user)

// A file that only Landlock keeps a sandbox from reading. A live audit asks for it.
inline constexpr const char* kLandlockCanary = "/etc/landlock-canary";

struct AgentRequest {
  std::string policy;
  Limits limits;
  std::vector<std::string> argv;
  Folder workspace;
  std::vector<Folder> read_only;
  bool all_writable = true;
  std::vector<std::string> writable;              // Otherwise: only these paths are submitted.
  std::map<std::string, std::string> binds = {};  // Read-only: a path in the sandbox, and its source on the machine.
  std::map<std::string, std::string> environment = {};
  bool endpoint = false;
  bool landlock_canary = false;
  RootRequest image = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AgentRequest, policy, limits, argv, workspace, read_only, all_writable, writable,
                                   binds, environment, endpoint, landlock_canary, image)

// What a runner may be asked to run.
struct Program {
  std::vector<std::string> argv;
  std::vector<size_t> trees = {};  // Its workspace is a new, writable merge of these. Without any it is the submission.
  bool builds = false;             // What it leaves in its workspace becomes the submission of later runners.
  size_t pooled_runs = 0;  // If it will be run so often, each with an input file, the next sandbox is made ahead.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, argv, trees, builds, pooled_runs)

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
  // As in AgentRequest.
  std::map<std::string, std::string> runner_binds = {};
  std::map<std::string, std::string> runner_environment = {};
  std::map<std::string, std::string> scorer_binds = {};
  std::map<std::string, std::string> scorer_environment = {};
  RootRequest runner_image = {};
  bool remote = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GradeRequest, runner_policy, runner_limits, scorer_policy, tests, trees, checks,
                                   runner_binds, runner_environment, scorer_binds, scorer_environment, runner_image,
                                   remote)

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
