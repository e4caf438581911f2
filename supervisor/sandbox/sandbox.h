#pragma once

#include <poll.h>

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/wire/protocol.h"
#include "supervisor/cgroup/cgroup.h"
#include "supervisor/sandbox/kernel.h"
#include "supervisor/sandbox/launch.h"
#include "supervisor/sandbox/uid_lease.h"
#include "supervisor/tripwires/sentry.h"

namespace proctor {

using PollSet = std::vector<pollfd>;

// A policy with its filter, compiled once for any number of sandboxes.
struct Confinement {
  Confinement(const Kernel& kernel, Policy source)
      : policy(std::move(source)), filter(CompileFilter(policy.syscalls, kernel.pipes_core_dumps())) {}

  Policy policy;
  SeccompFilter filter;
};

struct Command {
  std::vector<std::string> argv;
  std::string directory = "/";
  std::vector<Bind> binds = {};
  std::map<std::string, std::string> environment = {};  // On top of the policy's.
  std::vector<Fd> extra_fds = {};                       // These become 3, 4...
  // Otherwise the kernel kills only the largest process, and the rest go on.
  bool end_on_oom = true;
  bool endpoint = false;
  std::map<std::string, std::string> files = {};  // Read-only, by path.
  bool landlock_canary = false;
  EventLog* shared_log = nullptr;  // In place of the sandbox's own.
};

// Every guard was in place, but the program could not be executed.
class ExecError : public std::system_error {
 public:
  using std::system_error::system_error;
};

// One confined process tree. It never blocks after the launch: wait on Watch() and call Ended() on every wake-up,
// and at least every kTickMs.
class Sandbox {
 public:
  static constexpr int kTickMs = 50;

  Sandbox(const Kernel& kernel, const Confinement& confinement, UidLease lease, Command command,
          const Recipe& recipe = FullRecipe());
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { cgroup_.Remove(); }  // First, while pid 1 is still undoing the namespaces.

  // Our ends of its pipes, non-blocking.
  Fd in;
  Fd out;
  Fd err;
  Fd endpoint;  // If the command asked for it: listens on the sandbox's loopback, at kEndpointPort.

  void Watch(PollSet& fds) const;
  // Enforces the limits and answers the tripwires. True once the workload has ended or must be ended.
  bool Ended();
  // Kills whatever is left, and returns once the cgroup is empty.
  Outcome Finish();

  Sentry& sentry() { return sentry_; }
  // Those since the last call. Finish() may add some.
  std::vector<Event> TakeEvents() { return own_log_.TakeEvents(); }

 private:
  // Pid 1. Its end takes the whole PID namespace with it.
  struct Init {
    ~Init();  // Kills and reaps it.
    Fd pidfd;
  };

  // Returns the socket on which the children report.
  Fd Launch(const Kernel& kernel, const Confinement& confinement, Command& command, const Recipe& recipe,
            const Root& root);
  std::vector<Fd> MakePipes(std::vector<Fd> extra);
  void SendCgroup(const Fd& reports);
  // Returns what was made for a honeynet.
  std::vector<Fd> AwaitExec(const Fd& reports, const Recipe& recipe, const std::string& program);
  bool HasExited();

  // In this order, so that the tree dies before its tripwires go, and the user id is released last.
  UidLease lease_;
  EventLog own_log_;
  Cgroup cgroup_;
  Sentry sentry_;
  Init init_;
  Fd status_pipe_;
  std::optional<int> status_;  // The workload's, from wait().

  Limits limits_;
  bool end_on_oom_;
  int landlock_abi_;
  double next_tick_ = 0;
  std::string end_;
};

}  // namespace proctor
