#pragma once

#include <poll.h>

#include <list>
#include <vector>

#include "supervisor/service/job.h"
#include "supervisor/service/root_client.h"

namespace proctor::supervisor::service {

// The one place where the service waits. At each step a job says anew what it is waiting for.
class EventLoop {
 public:
  explicit EventLoop(RootClient& root) : root_(root) {}

  // Whether the last poll found `fd` ready, which it says once. In any case the next poll watches it.
  bool Ready(int fd, short events);
  bool Passed(double deadline);
  // For a job that tries its descriptors at every step.
  std::vector<pollfd>& watched() { return watched_; }

  // The job is stepped until it finishes. If it throws, so does Step().
  void Start(Job job);
  void CancelAll() { jobs_.clear(); }

  void Step();
  // The job that was stepped first is now stepped last.
  void Rotate();
  // Returns when there may be something to do, with root's notices read.
  void Wait();
  // The loop itself, until `job` has finished.
  void Run(Job job);

 private:
  RootClient& root_;
  std::list<Job> jobs_;
  std::vector<pollfd> watched_;
  std::vector<pollfd> ready_;
  double wake_at_ = 0;
};

// Asks the kernel now.
bool IsReady(int fd, short events);

}  // namespace proctor::supervisor::service
