#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "common/wire/events.h"

namespace proctor {

struct Trip {
  Event event;                // With its kind, its name, and what the wire knows.
  pid_t pid = 0;              // In our own namespace; 0 if unknown.
  bool only_watched = false;  // It is recorded, whatever the policy's response.
  bool fatal = false;         // It halts, likewise.
};

// Something that makes a sandbox's process wait until we have seen what it did. Nothing here blocks but Drain().
class Tripwire {
 public:
  virtual ~Tripwire() = default;
  // Readable when Take() may have something. Negative once it never will.
  virtual int fd() const = 0;
  virtual std::optional<Trip> Take() = 0;
  // Lets the process of the last trip go on.
  virtual void Release() = 0;
  // For when the sandbox is empty: the next trip that was still on its way.
  virtual std::optional<Trip> Drain() { return std::nullopt; }
};

}  // namespace proctor
