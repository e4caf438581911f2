#pragma once

#include <sys/socket.h>

#include <string>

#include "common/base/fd.h"

namespace proctor {

// A TCP address.
struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  std::string Host() const;
  std::string Text() const;
};

// "HOST:PORT" or "[IPV6]:PORT". Throws an InputError that starts with `what`.
Address ResolveAddress(const std::string& text, std::string_view what);

Address LoopbackAddress(uint16_t port);

// Does not wait: a failure to connect shows on the first read or write.
Fd Connect(const Address& address);
Fd Listen(const Address& address);
// Empty if the connection has gone already.
Fd Accept(const Fd& listener, Address& peer);
Address LocalAddress(const Fd& socket);

}  // namespace proctor
