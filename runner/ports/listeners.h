#pragma once

#include <set>
#include <string>

#include "common/base/fd.h"

// TCP addresses, each written as /proc/net/tcp has it: 8 or 32 hexadecimal digits, a colon, and 4 more.
namespace proctor::ports {

inline constexpr size_t kMaxPorts = 256;

// Those on which somebody listens in our network namespace, but for Proctor's own.
std::set<std::string> ListeningAddresses();

// No socket here blocks. These two are empty if that address cannot be had.
Fd ListenOn(const std::string& address);
Fd ConnectTo(const std::string& address);
std::string LocalAddressOf(const Fd& socket);

}  // namespace proctor::ports
