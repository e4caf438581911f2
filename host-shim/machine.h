#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctor {

// All that a back end does: creating one starts a machine with proctord in it, it carries frames, and destroying it
// destroys the machine. Frames may be lost, repeated or cut. Both calls throw if the machine is gone.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void Deliver(std::string_view frame) = 0;
  // Waits a short while at most, and no longer than until one of `also` is ready.
  virtual std::optional<std::string> Collect(std::vector<pollfd> also) = 0;
  // Read anew from whatever runs the machine. Empty if it is no VM.
  virtual std::vector<std::string> Configuration() const { return {}; }
};

}  // namespace proctor
