#pragma once

#include "supervisor/root/includes.h"

namespace proctor::supervisor {

// Something that makes a sandbox's process wait until we have seen what it did. Nothing here blocks.
class Tripwire {
 public:
  virtual ~Tripwire() = default;
  // Readable when Take() may have something. Negative once it never will.
  virtual int fd() const = 0;
  // Also says which process it was, in our own PID namespace.
  virtual std::optional<Trip> Take(pid_t& pid) = 0;
  // Lets the process of the last trip go on.
  virtual void Release() = 0;
};

}  // namespace proctor::supervisor
