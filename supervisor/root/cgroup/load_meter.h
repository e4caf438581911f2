#pragma once

#include "supervisor/root/cgroup/cgroup.h"

namespace proctor::supervisor {

int MachineCpus();

// Adds up how long this supervisor's sandboxes, which belong to one trial, waited for a CPU that other work held.
//
// The kernel says how long a cgroup had threads that could run and none that did. Threads that wait for each other add
// nothing to that. But a sandbox that has used up its quota does, and so does one that keeps the supervisor or the
// scorer busy, so no more counts than the CPU time that all of them together left unused.
class LoadMeter {
 public:
  // While it lives, `cgroup` is measured.
  class Entry {
   public:
    Entry(LoadMeter& meter, const Cgroup& cgroup, double cpus);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { meter_.usage_.erase(&cgroup_); }

    double WaitedSec() const { return meter_.clock_->waited_sec - waited_before_; }

   private:
    LoadMeter& meter_;
    const Cgroup& cgroup_;
    double waited_before_;
  };

  void Publish(const std::filesystem::path& file);
  // Until then it measures nothing, which is right for a machine that has no other work.
  void Enable(pid_t service);
  bool enabled() const { return enabled_; }
  void Update();
  // In a VM the other work is its host's, and the controller measures it.
  void Add(double waited_sec) { clock_->waited_sec += waited_sec; }

 private:
  struct Usage {
    double cpus = 0;
    double stalled_sec = 0;
    double cpu_sec = 0;
    double owed_sec = 0;  // Of a burst, for which the quota has yet to hold it back.
  };

  double OwnCpuSeconds() const;

  bool enabled_ = false;
  clockid_t service_clock_ = 0;
  SharedClock unpublished_;
  SharedClock* clock_ = &unpublished_;
  std::map<const Cgroup*, Usage> usage_;
  double own_cpu_sec_ = 0;
};

}  // namespace proctor::supervisor
