#pragma once

#include <poll.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/fd.h"

namespace proctor {

inline constexpr double kCpuWaitSampleSec = 0.1;

// The transport failed this time, and the machine may well be alive. The frame may or may not have crossed.
class TransportError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// All that a back end does: creating one starts a machine with proctord in it, it carries frames, and destroying it
// destroys the machine. Frames may be lost, repeated or cut. Any exception but TransportError says that the machine is
// gone.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void Deliver(std::string_view frame) = 0;
  // Waits a short while at most, and no longer than until one of `also` is ready.
  virtual std::optional<std::string> Collect(std::vector<pollfd> also) = 0;

  // The host's end of a data port, which must not block, if the machine has one. It then takes the place of frames.
  virtual Fd TakeDataPort() { return {}; }
  // In place of Collect(), once the port is in use. It waits in the same way, and the port is the last of `fds`. The
  // port does not show that proctord has ended, so this must find that out.
  virtual void AwaitPort(std::vector<pollfd>& /*fds*/) {}

  // Since the last call: how long a virtual CPU could have run, but waited for a CPU of its host. Sandboxes on our own
  // kernel measure for themselves, and Proxmox does not say.
  virtual double TakeCpuWaitSec() { return 0; }
};

}  // namespace proctor
