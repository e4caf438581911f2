#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "common/base/limits.h"

// All that proctord's two halves say to each other, as flat records. The service sends a Request with its argument and
// waits for the Reply. Root sends each Notice unasked, on a second socket. monitor.cc says when each request is legal.
namespace proctor::supervisor {

// The service's descriptors.
inline constexpr int kRequestsFd = 3;
inline constexpr int kNoticesFd = 4;

// The service chooses every id. A sandbox has that of its lease.
using ObjectId = uint64_t;

// With its argument, and after the arrow its result and the descriptors that come with it.
enum class Request : uint8_t {
  kOpenFile,       // A path -> the file, for reading.
  kStart,          // -> MachineInfo. For a server: root's /proc status, the service's, /proc/net/dev, the transport.
  kRenew,          // Renewal
  kUseIso,         // The SHA-256 of its manifest -> a detached mount of it.
  kOpenPort,       // -> the data port.
  kCreateVolume,   // VolumeSpec -> a detached mount of it, which the service owns. For an image: its first user id,
                   // and mounts of the whole, of the changes and of the image. The last two are read-only.
  kDestroyVolume,  // An id
  kLease,          // An id -> the user id that the sandbox will have.
  kLaunch,         // SandboxSpec, with its input if any and more descriptors -> its three pipes, then its sockets.
  kLaunchLast,     // The same, after which nothing more can be started.
  kListen,         // An Order with a port -> a listening socket on that sandbox's loopback.
  kJoin,           // ExecSpec -> the command's three pipes, or its terminal.
  kSignal,         // An Order with an exec and a signal. Signal 0 kills all that the exec started.
  kPause,          // An Order with 1 to pause or 0 to go on -> PauseResult
  kRelease,        // An id. It answers that sandbox's hold.
  kStop,           // An id. That sandbox is killed, unless it has ended.
  kDestroy,        // An id. It frees that lease, or that sandbox.
  kConfirmEmpty,   // Fatal if anything is left.
  kCredit,         // Seconds for which the VM waited for a CPU.
  kAlive,          // For systemd's watchdog.
  kConnect,        // Connection
};

struct Reply {
  int32_t error = 0;         // An errno, or -1 for a failure that has none.
  bool bad_command = false;  // Every guard was in place, but the program or its folder could not be used.
  std::string text = {};     // The result as a record, or what went wrong.
  auto Fields() { return std::tie(error, bad_command, text); }
};

struct MachineInfo {
  bool unified_cgroups = false;
  bool pipes_core_dumps = false;
  int32_t landlock_abi = 0;  // 0 if there is none that we can use.
  int32_t cpus = 0;
  int64_t memory_bytes = 0;
  double alive_every_sec = 0;  // 0 if there is no watchdog.
  auto Fields() {
    return std::tie(unified_cgroups, pipes_core_dumps, landlock_abi, cpus, memory_bytes, alive_every_sec);
  }
};

struct Renewal {
  int64_t unix_ms = 0;
  std::string seed;
  auto Fields() { return std::tie(unix_ms, seed); }
};

struct VolumeSpec {
  ObjectId id = 0;
  int64_t bytes = 0;
  int64_t inodes = 0;
  std::string image = {};  // If set, the volume holds the changes to this image, and has a range of user ids.
  ObjectId ids_of = 0;     // An image's volume whose range it shares.
  auto Fields() { return std::tie(id, bytes, inodes, image, ids_of); }
};

inline constexpr uint32_t kIdsOfAnImage = 65536;

// Sources of binds, in root's own mount namespace.
inline constexpr const char* kVolumesDir = "/run/proctor/volumes";
inline constexpr const char* kClockFile = "/run/proctor/volumes/clock";  // A SharedClock.
inline std::string VolumePath(ObjectId id) { return kVolumesDir + ("/" + std::to_string(id)); }
inline std::string ImageRootPath(ObjectId volume) { return VolumePath(volume) + "/root"; }

inline constexpr const char* kHostName = "sandbox";
inline constexpr const char* kMemoryInfoFile = "/proc/meminfo";  // Every sandbox has a kFile of its own there.

// One thing in a sandbox's root. A mount may lie within an earlier one, on a file or folder that exists there.
struct MountSpec {
  // A kCanary is a file that only Landlock keeps the sandbox from reading.
  enum class Type : uint8_t { kBind, kTmpfs, kSymlink, kFile, kCanary, kDecoy };

  Type type = Type::kBind;
  std::string path;
  std::string source = {};  // A bind's path outside, a link's target, or a file's contents.
  bool writable = false;
  bool optional = false;
  bool takes_decoys = false;  // Otherwise a bind hides those below it.
  int64_t bytes = 0;          // Of a tmpfs.
  auto Fields() { return std::tie(type, path, source, writable, optional, takes_decoys, bytes); }
};

struct CommandSpec {
  std::vector<std::string> argv;
  std::vector<std::string> environment;
  std::vector<std::string> candidates;  // The paths to try for argv[0].
  std::string directory;
  std::vector<uint32_t> ids = {0, 0};  // Within an image's range: its user, its group, and its other groups.
  auto Fields() { return std::tie(argv, environment, candidates, directory, ids); }
};

struct SandboxSpec {
  ObjectId id = 0;
  Limits limits;
  std::vector<MountSpec> mounts;
  std::vector<std::string> devices;
  std::string argument_filter;  // Two BPF programs. The kernel takes the stricter answer.
  std::string allowlist_filter;
  Response on_violation = Response::kRecord;
  bool landlock = false;
  bool loopback = false;
  bool honeynet = false;
  bool end_on_oom = false;       // Otherwise the kernel kills only the largest process, and the rest go on.
  bool fixed_addresses = false;  // So that what depends on an address is the same in every run.
  bool has_input = false;
  uint16_t port = 0;      // If set, it is listened on before the command starts.
  int32_t cpu_count = 0;  // To pin it to, which is how programs count them. 0 leaves it free.
  int64_t stack_bytes = 0;
  int64_t sysinfo_bytes = 0;  // The memory that sysinfo() reports. With 0, that call is a violation like any other.
  CommandSpec command;        // Without one it is joinable, and lives until it is stopped.
  ObjectId root = 0;          // An image's volume. Its commands then run in that volume's user namespace.
  ObjectId network_of = 0;    // A sandbox whose network it shares.

  bool joinable() const { return command.argv.empty(); }
  auto Fields() {
    return std::tie(id, limits, mounts, devices, argument_filter, allowlist_filter, on_violation, landlock, loopback,
                    honeynet, end_on_oom, fixed_addresses, has_input, port, cpu_count, stack_bytes, sysinfo_bytes,
                    command, root, network_of);
  }
};

struct ExecSpec {
  ObjectId sandbox = 0;
  ObjectId id = 0;
  CommandSpec command;
  double timeout_sec = 0;  // 0: none but the sandbox's own.
  uint16_t rows = 0;       // If set, it gets a terminal.
  uint16_t columns = 0;
  auto Fields() { return std::tie(sandbox, id, command, timeout_sec, rows, columns); }
};

struct Order {
  ObjectId sandbox = 0;
  int32_t value = 0;
  ObjectId exec = 0;
  bool steered = false;  // Of a port: it also gets every connection to kSteeredAddress.
  auto Fields() { return std::tie(sandbox, value, exec, steered); }
};

// Gives `sandbox` a network card on a bridge that lies in the network namespace of `hub`.
struct Connection {
  ObjectId hub = 0;
  ObjectId sandbox = 0;
  uint8_t number = 0;  // The last byte of its address.
  auto Fields() { return std::tie(hub, sandbox, number); }
};

struct PauseResult {
  double elapsed_sec = 0;  // On the sandbox's clock.
  bool at_rest = false;    // No process is still within a system call, where it could be writing.
  auto Fields() { return std::tie(elapsed_sec, at_rest); }
};

// Of each name, root describes this many trips, and only counts the rest.
inline constexpr int64_t kMaxDescribedTrips = 50;

struct Trip {
  bool decoy = false;
  std::string name;  // The decoy's path, or the system call's number.
  std::vector<uint64_t> arguments = {};
  int64_t count = 0;  // Of this name, so far.
  Response response = Response::kRecord;
  double at_sec = 0;
  std::vector<std::string> process = {};  // From its folder in /proc: exe, cmdline and status.
  auto Fields() { return std::tie(decoy, name, arguments, count, response, at_sec, process); }
};

// Of a sandbox, once its cgroup is empty, or of an exec.
struct Ending {
  std::string end;  // "exited", "timeout", "cpu", "oom", "violation" or "stopped".
  int32_t exit_code = -1;
  int32_t signal = 0;
  double wall_sec = 0;
  double cpu_sec = 0;
  std::vector<Trip> trips = {};  // One for each name, with its count.
  auto Fields() { return std::tie(end, exit_code, signal, wall_sec, cpu_sec, trips); }
};

struct Notice {
  // An exec is kStarted, with the reply to its launch, then kExited, and kGone once it has no descendant left.
  // After kFault, its sandbox no longer exists. kResumeSignal is the operator's SIGUSR1.
  enum class Type : uint8_t { kTripped, kEnded, kStarted, kExited, kGone, kFault, kResumeSignal };

  Type type = Type::kFault;
  ObjectId sandbox = 0;
  ObjectId exec = 0;
  Reply reply = {};
  Ending ending = {};
  Trip trip = {};
  auto Fields() { return std::tie(type, sandbox, exec, reply, ending, trip); }
};

}  // namespace proctor::supervisor
