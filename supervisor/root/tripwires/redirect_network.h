#pragma once

#include "supervisor/root/includes.h"

namespace proctor::supervisor {

struct RedirectedNetwork {
  Fd steering;                // Packets are steered only while this is open.
  std::array<Fd, 6> sockets;  // TCP, UDP for DNS and other UDP, for IPv4 and then, if the kernel has it, IPv6.
};

// Makes every address local to the caller's network namespace, and steers every port of all but the loopback addresses
// to new sockets. `lo` must be up. For pid 1, between clone and exec. Returns 0 or an errno.
int RedirectNetwork(RedirectedNetwork& network) noexcept;

// Steers every TCP port of kSteeredAddress to `listener`, for as long as the result is open.
Fd SteerOneAddress(const Fd& listener);

}  // namespace proctor::supervisor
