#include "runner/ports/listeners.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <cstring>
#include <fstream>
#include <sstream>

#include "common/base/error.h"
#include "common/wire/protocol.h"

namespace proctor::ports {
namespace {

constexpr size_t kWordDigits = 8;
constexpr std::string_view kListenState = "0A";

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

uint32_t ParseHex(std::string_view digits) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  if (error != std::errc() || end != digits.end()) Fail("an address is malformed");
  return value;
}

SocketAddress Parse(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon != kWordDigits && colon != 4 * kWordDigits) Fail("an address is malformed");
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i * kWordDigits < colon; ++i) words.at(i) = ParseHex(text.substr(i * kWordDigits, kWordDigits));
  const uint16_t port = htons(static_cast<uint16_t>(ParseHex(text.substr(colon + 1))));
  SocketAddress address{};
  if (colon == kWordDigits) {
    address.v4 = {AF_INET, port, {words[0]}, {}};
  } else {
    address.v6.sin6_family = AF_INET6;
    address.v6.sin6_port = port;
    std::memcpy(&address.v6.sin6_addr, words.data(), sizeof words);
  }
  return address;
}

Fd SocketFor(const SocketAddress& address) {
  return Fd(Check(::socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "create a socket"));
}

void TurnOn(const Fd& socket, int level, int option) {
  const int on = 1;
  Check(::setsockopt(socket.get(), level, option, &on, sizeof on), "set a socket's option");
}

}  // namespace

std::set<std::string> ListeningAddresses() {
  std::set<std::string> addresses;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream lines(table);  // A kernel without IPv6 lacks the second.
    for (std::string line; addresses.size() < kMaxPorts && std::getline(lines, line);) {
      std::string slot;
      std::string local;
      std::string remote;
      std::string state;
      std::istringstream(line) >> slot >> local >> remote >> state;
      if (state != kListenState) continue;
      const uint32_t port = ParseHex(local.substr(local.find(':') + 1));
      if (port != kEndpointPort && port != kStorePort) addresses.insert(local);
    }
  }
  return addresses;
}

Fd ListenOn(const std::string& text) {
  const SocketAddress address = Parse(text);
  Fd socket = SocketFor(address);
  TurnOn(socket, SOL_SOCKET, SO_REUSEADDR);
  const auto binds = [&] { return ::bind(socket.get(), &address.any, sizeof address) == 0; };
  bool bound = binds();
  // The table does not say whether a socket takes IPv4 too. If another has that, it cannot.
  if (!bound && address.any.sa_family == AF_INET6) {
    TurnOn(socket, IPPROTO_IPV6, IPV6_V6ONLY);
    bound = binds();
  }
  return bound && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Fd();
}

Fd ConnectTo(const std::string& text) {
  const SocketAddress address = Parse(text);
  Fd socket = SocketFor(address);
  return ::connect(socket.get(), &address.any, sizeof address) == 0 || errno == EINPROGRESS ? std::move(socket) : Fd();
}

std::string LocalAddressOf(const Fd& socket) {
  SocketAddress address{};
  socklen_t size = sizeof address;
  Check(::getsockname(socket.get(), &address.any, &size), "find a socket's address");
  if (address.any.sa_family == AF_INET)
    return fmt::format("{:08X}:{:04X}", address.v4.sin_addr.s_addr, ntohs(address.v4.sin_port));
  std::array<uint32_t, 4> words{};
  std::memcpy(words.data(), &address.v6.sin6_addr, sizeof words);
  return fmt::format("{:08X}{:08X}{:08X}{:08X}:{:04X}", words[0], words[1], words[2], words[3],
                     ntohs(address.v6.sin6_port));
}

}  // namespace proctor::ports
