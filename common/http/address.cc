#include "common/http/address.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <charconv>
#include <cstring>

#include "common/base/error.h"

namespace proctor {
namespace {

Fd Prepared(int raw) {
  Fd socket(raw);
  const int on = 1;
  ::fcntl(raw, F_SETFD, FD_CLOEXEC);
  ::setsockopt(raw, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // An event of a stream must not wait for the next.
  return socket;
}

Fd NewSocket(const Address& address) {
  return Prepared(Check(::socket(address.storage.ss_family, SOCK_STREAM, 0), "create a socket"));
}

std::pair<std::string, std::string> HostAndPort(const Address& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address.get(), address.size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

}  // namespace

std::string Address::Host() const { return HostAndPort(*this).first; }

std::string Address::Text() const {
  const auto [host, port] = HostAndPort(*this);
  return (storage.ss_family == AF_INET6 ? "[" + host + "]" : host) + ":" + port;
}

Address ResolveAddress(const std::string& text, std::string_view what) {
  const size_t colon = text.rfind(':');
  const std::string port = colon == std::string::npos ? "" : text.substr(colon + 1);
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc() || *end != '\0' || text.find('/') != std::string::npos) {
    Reject("{}: '{}' is not HOST:PORT", what, text);
  }
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    Reject("{}: cannot resolve '{}': {}", what, host, ::gai_strerror(code));
  }
  // IPv4 first, so that two ends which are given the same name meet.
  const addrinfo* chosen = found;
  for (const addrinfo* item = found; item != nullptr && chosen->ai_family != AF_INET; item = item->ai_next) {
    if (item->ai_family == AF_INET) chosen = item;
  }
  Address address;
  address.size = chosen->ai_addrlen;
  std::memcpy(&address.storage, chosen->ai_addr, address.size);
  ::freeaddrinfo(found);
  return address;
}

Address LoopbackAddress(uint16_t port) {
  Address address{{}, sizeof(sockaddr_in)};
  auto& four = reinterpret_cast<sockaddr_in&>(address.storage);
  four.sin_family = AF_INET;
  four.sin_port = htons(port);
  four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

Fd Connect(const Address& address) {
  Fd socket = NewSocket(address);
  SetNonBlocking(socket);
  std::ignore = ::connect(socket.get(), address.get(), address.size);
  return socket;
}

Fd Listen(const Address& address) {
  Fd socket = NewSocket(address);
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), address.get(), address.size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    const std::string cause = std::generic_category().message(errno);
    Reject("cannot listen on {}: {}", address.Text(), cause);
  }
  return socket;
}

Fd Accept(const Fd& listener, Address& peer) {
  const int raw = ::accept(listener.get(), peer.get(), &peer.size);
  return raw < 0 ? Fd() : Prepared(raw);
}

Address LocalAddress(const Fd& socket) {
  Address address;
  Check(::getsockname(socket.get(), address.get(), &address.size), "read a socket's address");
  return address;
}

}  // namespace proctor
