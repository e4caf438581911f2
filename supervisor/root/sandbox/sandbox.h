#pragma once

#include "supervisor/root/sandbox/child.h"
#include "supervisor/root/sandbox/kernel.h"
#include "supervisor/root/sandbox/uid_lease.h"
#include "supervisor/root/tripwires/tripwire_monitor.h"

namespace proctor::supervisor {

// One confined process tree. After the launch nothing in it can make us wait: poll Watch(), and call Supervise() on
// every wake-up and at least every kTickMs. All that happens to it is added to `notices`.
class Sandbox {
 public:
  static constexpr int kTickMs = 50;

  // `fds` has its standard input if the spec says so, and then those that become 3, 4... `ids` are those of the
  // spec's root, and `peer` is the sandbox whose network it shares.
  Sandbox(const Kernel& kernel, SandboxSpec spec, UidLease lease, std::vector<Fd> fds, Notices& notices,
          const Recipe& recipe = FullRecipe(), std::shared_ptr<const IdRange> ids = {}, const Sandbox* peer = nullptr);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // For the caller to take. Our ends of its three pipes, then its listening socket and its honeynet's, if it has them.
  std::vector<Fd> handles;

  void Watch(PollSet& fds) const;
  // Enforces the limits and answers the tripwires. Throws if the machine is too busy for it to get its time.
  void Supervise();
  // Kills whatever is left, and returns once the cgroup is empty.
  void Stop();
  // After a fault: kills it, and reports nothing more.
  void Abandon();
  TripwireMonitor& tripwires() { return tripwires_; }

  // Its pid 1. Throws if it has ended.
  const Child& LiveInit() const;
  Fd Listen(uint16_t port, bool steered = false);
  // Starts a command in a joinable sandbox, without waiting for it. Returns its pipes or its terminal.
  std::vector<Fd> Join(const ExecSpec& spec);
  void Signal(ObjectId exec, int signal) const;

 private:
  // A command that has joined, with all that it starts.
  struct Exec {
    Exec(const Cgroup& parent, const ExecSpec& spec)
        : cgroup(parent.AsParent(), "exec-" + std::to_string(spec.id)), program(spec.command.argv.at(0)) {}

    Cgroup cgroup;
    Child child;
    std::string program;
    Fd reports;  // Open until it has called exec.
    double started = 0;
    double deadline = 0;
    int64_t oom_kills = 0;
    bool timed_out = false;
  };

  // As the kernel has them: its user's, and for an image its groups'.
  std::vector<uid_t> IdsOf(const CommandSpec& command) const;
  Plan MakePlan(const CommandSpec& command, std::vector<Fd> fds, Fd& reports) const;
  Fd Launch(const Kernel& kernel, const Root& root, std::vector<Fd> fds, const Sandbox* peer);
  void SendCgroup(const Fd& reports);
  bool TakeReport(const Fd& reports, const std::string& program);
  bool HasExited();
  std::string ReasonToEnd();
  void Finish(const std::string& end);
  double OwnSec() const { return tripwires_.ElapsedSec() - load_.value().WaitedSec(); }
  std::vector<Fd> OpenTerminal(const ExecSpec& spec, uid_t uid, std::vector<Fd>& ours) const;
  bool SuperviseExec(ObjectId id, Exec& exec);

  // In this order, so that the tree dies before its tripwires go, and the user id is released last. A joined command is
  // our own child, and pid 1 cannot end before it has been reaped.
  UidLease lease_;
  std::shared_ptr<const IdRange> ids_;
  const SandboxSpec spec_;
  const Recipe& recipe_;
  Notices& notices_;
  const std::vector<ResourceLimit> rlimits_;
  Cgroup cgroup_;
  LoadMeter& meter_;
  std::optional<LoadMeter::Entry> load_;
  TripwireMonitor tripwires_;
  Child init_;
  std::map<ObjectId, Exec> execs_;

  Fd status_pipe_;
  std::optional<int> status_;  // The workload's, from wait().
  Fd devpts_;
  Fd steering_;  // Packets go to the honeynet only while this is open.
  Fd store_steering_;
  double next_tick_ = 0;
  bool ended_ = false;
};

}  // namespace proctor::supervisor
