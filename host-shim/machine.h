#pragma once

#include <poll.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace proctor {

// The carrier failed this time, and the machine may well be alive. The frame may or may not have crossed.
class CarrierDown : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// All that a back end does: creating one starts a machine with proctord in it, it carries frames, and destroying it
// destroys the machine. Frames may be lost, repeated or cut. Any exception but CarrierDown says that the machine is
// gone.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void Deliver(std::string_view frame) = 0;
  // Waits a short while at most, and no longer than until one of `also` is ready.
  virtual std::optional<std::string> Collect(std::vector<pollfd> also) = 0;
};

}  // namespace proctor
