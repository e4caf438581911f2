#pragma once

#include "supervisor/root/cgroup/cgroup.h"
#include "supervisor/root/tripwires/tripwire.h"

namespace proctor::supervisor {

using PollSet = std::vector<pollfd>;
using Notices = std::deque<Notice>;

// Gives the policy's response to each trip of one sandbox. It alone freezes that sandbox, and so keeps its clock.
class TripwireMonitor {
 public:
  TripwireMonitor(const SandboxSpec& spec, const Cgroup& cgroup, Notices& notices)
      : spec_(spec), cgroup_(cgroup), notices_(notices) {}

  void Add(std::unique_ptr<Tripwire> wire) { wires_.push_back(std::move(wire)); }
  void StartClock();
  // Without the time for which it was frozen.
  double ElapsedSec() const;

  void Watch(PollSet& fds) const;
  void Serve();
  // Once the sandbox is empty. Sooner, removing a wire would let its waiting process go on. Returns the counts.
  std::vector<Trip> Finish();

  bool frozen() const { return frozen_at_ != 0; }
  bool held() const { return holding_ != nullptr; }
  // The tree is frozen, and must be killed.
  bool halted() const { return halted_; }
  // Does nothing unless it is held.
  void Release();
  PauseResult SetPaused(bool paused);

 private:
  void Respond(Tripwire& wire, Trip trip, pid_t pid);
  void UpdateFreezer();

  const SandboxSpec& spec_;
  const Cgroup& cgroup_;
  Notices& notices_;
  std::vector<std::unique_ptr<Tripwire>> wires_;
  std::map<std::pair<bool, std::string>, int64_t> counts_;
  Tripwire* holding_ = nullptr;
  bool halted_ = false;
  bool paused_ = false;
  double started_ = 0;
  double frozen_at_ = 0;
};

}  // namespace proctor::supervisor
