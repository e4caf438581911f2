#pragma once

#include <string>

#include "common/base/fd.h"

namespace proctor {

// The end of what a guest wrote to its serial port. An agent can choose those words, since the kernel prints the names
// of processes. So they are shown when a VM has failed, and never decide anything.
class GuestConsole {
 public:
  explicit GuestConsole(Fd pipe);

  // Never blocks. A guest slows down once the pipe is full.
  void Drain();
  // To follow an error's cause.
  std::string Describe() const;

 private:
  Fd pipe_;
  std::string tail_;
  std::string oops_;  // The first line of a kernel's report, which its stack traces would push out of sight.
};

}  // namespace proctor
