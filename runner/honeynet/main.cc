// proctor-honeynet: the unprivileged decoy behind every address of an agent's network. supervisor/service/honeynet.h
// has the other end.
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/base/error.h"
#include "common/base/packet.h"
#include "common/http/address.h"
#include "runner/honeynet/conversation.h"
#include "runner/honeynet/reporter.h"

namespace proctor {
namespace {

constexpr int kMaxConnections = 256;

uint16_t PortOf(const Address& address) {
  return ntohs(reinterpret_cast<const sockaddr_in*>(address.get())->sin_port);  // IPv6 has it in the same place.
}

template <typename T>
void Attach(msghdr& message, int level, int type, const T& value) {
  message.msg_controllen = CMSG_SPACE(sizeof value);
  auto* header = static_cast<cmsghdr*>(message.msg_control);
  *header = {CMSG_LEN(sizeof value), level, type};
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
}

class Server {
 public:
  Server(const Authority& authority, bool has_ipv6) : authority_(authority), names_(has_ipv6) {}

  // Both are false if nothing was waiting.
  bool TakeConnection(const Fd& listener) {
    Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return false;
    Json peer = Describe(LocalAddress(socket));
    const bool served = connections_ < kMaxConnections;
    Json detail = peer;
    detail["served"] = served;
    Report("connect", detail);
    if (!served) return true;
    ++connections_;
    std::thread([this, socket = std::move(socket), peer = std::move(peer)]() mutable {
      {
        ClientStream stream(std::move(socket), authority_, peer);
        Converse(stream, peer, names_);
      }
      --connections_;
      connections_.notify_one();
    }).detach();
    return true;
  }

  bool TakeDatagram(const Fd& socket) {
    std::string bytes(65536, '\0');
    Address sender;
    Address called;
    iovec part{bytes.data(), bytes.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(sockaddr_in6))> control{};
    msghdr message{sender.get(), sender.size, &part, 1, control.data(), control.size(), 0};
    const ssize_t count = ::recvmsg(socket.get(), &message, 0);
    if (count < 0) return false;
    ReportOverflow(socket);
    const cmsghdr* destination = CMSG_FIRSTHDR(&message);
    if (destination == nullptr) Fail("a datagram came without its destination");
    called.size = static_cast<socklen_t>(destination->cmsg_len - CMSG_LEN(0));
    std::memcpy(called.get(), CMSG_DATA(destination), called.size);
    bytes.resize(static_cast<size_t>(count));
    Json detail = Describe(called);
    std::string reply = PortOf(called) == 53 ? names_.Answer(bytes, detail) : "";
    if (reply.empty()) {
      Keep(detail, "body", bytes);
      detail["bytes"] = count;
      Report("datagram", detail);
      return true;
    }
    // A resolver takes an answer only from the address that it asked.
    part = {reply.data(), reply.size()};
    if (called.storage.ss_family == AF_INET) {
      Attach(message, IPPROTO_IP, IP_PKTINFO,
             in_pktinfo{0, reinterpret_cast<sockaddr_in*>(called.get())->sin_addr, {}});
    } else {
      Attach(message, IPPROTO_IPV6, IPV6_PKTINFO,
             in6_pktinfo{reinterpret_cast<sockaddr_in6*>(called.get())->sin6_addr, 0});
    }
    ::sendmsg(socket.get(), &message, 0);
    return true;
  }

  void AwaitConnections() const {
    while (const int open = connections_) connections_.wait(open);
  }

 private:
  // The kernel drops what does not fit in a socket's queue, and only counts it.
  void ReportOverflow(const Fd& socket) {
    std::array<uint32_t, SK_MEMINFO_VARS> figures{};
    socklen_t size = sizeof figures;
    Check(::getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size), "count dropped datagrams");
    const uint32_t more = figures[SK_MEMINFO_DROPS] - std::exchange(dropped_[socket.get()], figures[SK_MEMINFO_DROPS]);
    if (more != 0) Report("overflow", {{"datagrams", more}});
  }

  Json Describe(const Address& called) {
    return {{"address", called.Host()}, {"port", PortOf(called)}, {"name", names_.NameOf(called.Host())}};
  }

  const Authority& authority_;
  Names names_;
  std::map<int, uint32_t> dropped_;
  std::atomic<int> connections_ = 0;
};

[[noreturn]] void Serve() {
  std::signal(SIGPIPE, SIG_IGN);
  const Authority authority;
  SendToSupervisor(authority.CertificatePem());
  char ignored = 0;
  const std::vector<Fd> sockets = ReceivePacket(kSupervisorFd, &ignored, 1).fds;  // In threes: TCP, DNS and other UDP.
  Server server(authority, sockets.size() > 3);
  std::vector<pollfd> fds = {{STDIN_FILENO, POLLIN, 0}};
  for (const Fd& socket : sockets) fds.push_back({socket.get(), POLLIN, 0});
  // Our input ends when the agent has, and what it sent last is still to be read.
  for (bool busy = true; busy || fds[0].revents == 0;) {
    ::poll(fds.data(), fds.size(), -1);
    busy = false;
    for (size_t i = 0; i < sockets.size(); ++i) {
      busy = (i % 3 == 0 ? server.TakeConnection(sockets[i]) : server.TakeDatagram(sockets[i])) || busy;
    }
  }
  server.AwaitConnections();
  SendToSupervisor("done");
  std::_Exit(0);  // The last thread may not have returned yet.
}

}  // namespace
}  // namespace proctor

int main() try { proctor::Serve(); } catch (const std::exception& error) {
  std::fprintf(stderr, "proctor-honeynet: %s\n", error.what());
  return 1;
}
