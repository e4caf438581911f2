#pragma once

#include <array>

#include "common/base/fd.h"

namespace proctor {

struct StolenNetwork {
  Fd steering;                // Packets are steered only while this is open.
  std::array<Fd, 6> sockets;  // TCP, UDP for DNS and other UDP, for IPv4 and then, if the kernel has it, IPv6.
};

// Makes every address local to the caller's network namespace, and steers every port of all but the loopback addresses
// to new sockets. `lo` must be up. For pid 1, between clone and exec. Returns 0 or an errno.
int StealNetwork(StolenNetwork& network) noexcept;

}  // namespace proctor
