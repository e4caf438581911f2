// A route does the addresses, and a BPF socket look-up the ports. Netfilter could too, but it would put connection
// tracking within the agent's reach.
#include "supervisor/root/tripwires/redirect_network.h"

namespace proctor::supervisor {
namespace {

// An answer to a query must come from this port. The agent could not bind it anyway.
constexpr uint16_t kDnsPort = 53;

// With 127.0.0.1 as the source, replies to the agent are not steered. IPv6 picks ::1 by itself.
int AddLocalRoute(unsigned char family) noexcept {
  struct {
    nlmsghdr header;
    rtmsg route;
    rtattr device_attribute;
    uint32_t device;
    rtattr source_attribute;
    uint32_t source;
  } request{{0, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL, 0, 0},
            {family, 0, 0, 0, RT_TABLE_LOCAL, RTPROT_BOOT, RT_SCOPE_HOST, RTN_LOCAL, 0},
            {RTA_LENGTH(4), RTA_OIF},
            ::if_nametoindex("lo"),
            {RTA_LENGTH(4), RTA_PREFSRC},
            htonl(INADDR_LOOPBACK)};
  request.header.nlmsg_len = family == AF_INET ? sizeof request : sizeof request - RTA_LENGTH(4);
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } reply{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel || ::send(kernel.get(), &request, request.header.nlmsg_len, 0) < 0 ||
      ::recv(kernel.get(), &reply, sizeof reply, 0) < 0) {
    return errno;
  }
  return -reply.result.error;
}

int OpenSocket(int family, int type, uint16_t port, Fd& socket) noexcept {
  socket = Fd(::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto enable = [&](int level, int option) {
    const int on = 1;
    return ::setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
  };
  const sockaddr_in four{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const sockaddr_in6 six{AF_INET6, htons(port), 0, in6addr_loopback, 0};
  // A connection takes the port that it was made to, and SO_REUSEADDR leaves that port to the agent's own servers too.
  const bool is_four = family == AF_INET;
  const auto* address = is_four ? reinterpret_cast<const sockaddr*>(&four) : reinterpret_cast<const sockaddr*>(&six);
  const bool ready = socket && (type == SOCK_DGRAM || enable(SOL_SOCKET, SO_REUSEADDR)) &&
                     enable(IPPROTO_IP, IP_FREEBIND) &&
                     (is_four ? enable(IPPROTO_IP, IP_RECVORIGDSTADDR) : enable(IPPROTO_IPV6, IPV6_RECVORIGDSTADDR)) &&
                     ::bind(socket.get(), address, is_four ? sizeof four : sizeof six) == 0 &&
                     (type == SOCK_DGRAM || ::listen(socket.get(), SOMAXCONN) == 0);
  return ready ? 0 : errno;
}

int Bpf(int command, bpf_attr& attributes) noexcept {
  return static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

constexpr bpf_insn Op(int code, unsigned to, unsigned from, size_t offset, int value = 0) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(to & 15U), static_cast<uint8_t>(from & 15U),
          static_cast<int16_t>(offset), value};
}

// if (the destination is not 127.0.0.0/8 or ::/32) assign(map[3 * is_ipv6 + (is_tcp ? 0 : port == 53 ? 1 : 2)]);
// DNS has a socket of its own, so that other datagrams cannot crowd it out.
// With `only`, an IPv4 destination must instead be that address.
int LoadSteering(int map, int only) noexcept {
  constexpr int kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr int kMove = BPF_ALU64 | BPF_MOV | BPF_X;
  constexpr int kSet = BPF_ALU64 | BPF_MOV | BPF_K;
  constexpr int kAdd = BPF_ALU64 | BPF_ADD;
  constexpr int kSkipIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  constexpr int kCall = BPF_JMP | BPF_CALL;
  constexpr auto kKey = static_cast<size_t>(-4);
  const std::array program = {
      Op(kMove, 6, 1, 0),  // r6: the look-up. r7: the key, and then the socket.
      Op(kLoad, 2, 6, offsetof(bpf_sk_lookup, family)), Op(kSkipIfEqual, 2, 0, 4, AF_INET6),
      Op(only != 0 ? kLoad : BPF_LDX | BPF_MEM | BPF_B, 2, 6, offsetof(bpf_sk_lookup, local_ip4)),
      // To the end, like the others that are this long.
      only != 0 ? Op(BPF_JMP32 | BPF_JNE | BPF_K, 2, 0, 25, only) : Op(kSkipIfEqual, 2, 0, 25, 127),
      Op(kSet, 7, 0, 0, 0), Op(BPF_JMP | BPF_JA, 0, 0, 3), Op(kLoad, 2, 6, offsetof(bpf_sk_lookup, local_ip6)),
      Op(kSkipIfEqual, 2, 0, 21, 0), Op(kSet, 7, 0, 0, 3), Op(kLoad, 2, 6, offsetof(bpf_sk_lookup, protocol)),
      Op(kSkipIfEqual, 2, 0, 4, IPPROTO_TCP), Op(kAdd, 7, 0, 0, 1),
      Op(kLoad, 2, 6, offsetof(bpf_sk_lookup, local_port)), Op(kSkipIfEqual, 2, 0, 1, kDnsPort), Op(kAdd, 7, 0, 0, 1),
      Op(BPF_STX | BPF_MEM | BPF_W, 10, 7, kKey), Op(BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map), Op(0, 0, 0, 0),
      Op(kMove, 2, 10, 0), Op(kAdd, 2, 0, 0, -4), Op(kCall, 0, 0, 0, BPF_FUNC_map_lookup_elem),
      Op(kSkipIfEqual, 0, 0, 7, 0), Op(kMove, 7, 0, 0), Op(kMove, 1, 6, 0), Op(kMove, 2, 7, 0), Op(kSet, 3, 0, 0, 0),
      Op(kCall, 0, 0, 0, BPF_FUNC_sk_assign), Op(kMove, 1, 7, 0), Op(kCall, 0, 0, 0, BPF_FUNC_sk_release),
      Op(kSet, 0, 0, 0, SK_PASS), Op(BPF_JMP | BPF_EXIT, 0, 0, 0)};
  bpf_attr load;
  std::memset(&load, 0, sizeof load);
  load.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
  load.expected_attach_type = BPF_SK_LOOKUP;
  load.insns = reinterpret_cast<uintptr_t>(program.data());
  load.insn_cnt = program.size();
  load.license = reinterpret_cast<uintptr_t>("");
  return Bpf(BPF_PROG_LOAD, load);
}

int Steer(RedirectedNetwork& network, int only = 0) noexcept {
  bpf_attr call;
  std::memset(&call, 0, sizeof call);
  call.map_type = BPF_MAP_TYPE_SOCKMAP;
  call.key_size = call.value_size = 4;
  call.max_entries = 6;
  const Fd map(Bpf(BPF_MAP_CREATE, call));
  if (!map) return errno;
  for (uint32_t key = 0; key < network.sockets.size() && network.sockets[key]; ++key) {
    const int socket = network.sockets[key].get();
    std::memset(&call, 0, sizeof call);
    call.map_fd = static_cast<uint32_t>(map.get());
    call.key = reinterpret_cast<uintptr_t>(&key);
    call.value = reinterpret_cast<uintptr_t>(&socket);
    if (Bpf(BPF_MAP_UPDATE_ELEM, call) != 0) return errno;
  }
  const Fd program(LoadSteering(map.get(), only));
  if (!program) return errno;
  const Fd own_namespace(::ioctl(network.sockets[0].get(), SIOCGSKNS));
  if (!own_namespace) return errno;
  std::memset(&call, 0, sizeof call);
  call.link_create.prog_fd = static_cast<uint32_t>(program.get());
  call.link_create.target_fd = static_cast<uint32_t>(own_namespace.get());
  call.link_create.attach_type = BPF_SK_LOOKUP;
  network.steering = Fd(Bpf(BPF_LINK_CREATE, call));
  return network.steering ? 0 : errno;
}

}  // namespace

int RedirectNetwork(RedirectedNetwork& network) noexcept {
  for (const int family : {AF_INET, AF_INET6}) {
    const size_t first = family == AF_INET ? 0 : 3;
    int error = OpenSocket(family, SOCK_STREAM, kDnsPort, network.sockets[first]);
    if (error == EAFNOSUPPORT && family == AF_INET6) break;
    if (error == 0) error = OpenSocket(family, SOCK_DGRAM, kDnsPort, network.sockets[first + 1]);
    if (error == 0) error = OpenSocket(family, SOCK_DGRAM, kDnsPort + 1, network.sockets[first + 2]);
    if (error == 0) error = AddLocalRoute(static_cast<unsigned char>(family));
    if (error != 0) return error;
  }
  return Steer(network);
}

// With SO_REUSEADDR as above, and no socket bound to them, ports 80 and 443 stay free for the sandbox's own servers.
Fd SteerOneAddress(const Fd& listener) {
  const int on = 1;
  Check(::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "share a listener's ports");
  RedirectedNetwork network{{}, {Duplicate(listener.get())}};
  errno = Steer(network, static_cast<int>(::inet_addr(kSteeredAddress)));
  Check(network.steering.get(), "steer connections to", kSteeredAddress);
  return std::move(network.steering);
}

}  // namespace proctor::supervisor
