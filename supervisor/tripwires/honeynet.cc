#include "supervisor/tripwires/honeynet.h"

#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/wire/packet.h"
#include "common/wire/scorer_control.h"

namespace proctor {
namespace {

constexpr int kStartPatienceMs = 45'000;

}  // namespace

Honeynet::Honeynet(const Kernel& kernel, HoneynetUse use) : use_(use) {
  auto [ours, theirs] = MakeSocketPair(SOCK_SEQPACKET);
  control_ = std::move(ours);
  SetNonBlocking(control_);
  Command command{.argv = {kSandboxHelpersDir + std::string("/proctor-honeynet")},
                  .binds = {{HelpersDir(), kSandboxHelpersDir}}};
  command.extra_fds.push_back(std::move(theirs));
  decoy_.emplace(kernel, Confinement(kernel, LoadPolicy(PoliciesDir() / "honeynet.json")), UidLease(),
                 std::move(command));
  certificate_ = ReadPacket(kStartPatienceMs).value_or("");
  if (certificate_.empty()) Fail("the honeynet did not start");
}

void Honeynet::Equip(Command& agent) const {
  agent.files[kResolverFile] = "nameserver 192.0.2.53\n";  // Any address will do but a loopback one.
  agent.files[kNameServiceFile] = "passwd: files\ngroup: files\nhosts: files dns\n";
  agent.files[kAuthorityFile] = certificate_;
  for (const char* name :
       {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS"}) {
    agent.environment[name] = kAuthorityFile;
  }
}

void Honeynet::Listen(std::vector<Fd> network) {
  steering_ = std::move(network.at(0));
  std::vector<int> sockets;
  for (size_t i = 1; i < network.size(); ++i) sockets.push_back(network[i].get());
  errno = SendPacket(control_.get(), "s", 1, sockets);
  if (errno != 0) Check(-1, "hand its sockets to the honeynet");
}

// A failure shows as the next event, "lost".
void Honeynet::Release() {
  if (std::exchange(unanswered_, false)) SendPacket(control_.get(), "a", 1);
}

// At the end of its input it reports what is left in its sockets, and exits.
std::optional<Trip> Honeynet::Drain() {
  decoy_->in.Close();
  Release();
  const double deadline = Now() + drain_left_sec_;
  std::optional<Trip> trip = drain_left_sec_ > 0 ? Receive(MillisecondsUntil(deadline)) : std::nullopt;
  drain_left_sec_ = deadline - Now();
  return trip;
}

std::optional<std::string> Honeynet::ReadPacket(int timeout_ms) {
  pollfd ready{control_.get(), POLLIN, 0};
  if (!control_ || Check(::poll(&ready, 1, timeout_ms), "wait for the honeynet") == 0) return std::nullopt;
  std::string packet(kMaxReportBytes, '\0');
  packet.resize(ReceivePacket(control_.get(), packet.data(), packet.size()).size);
  return packet;
}

// It reads what the agent sends, so it is no more trusted than the agent. Its failure is therefore the agent's score,
// and an agent must not go on unobserved.
std::optional<Trip> Honeynet::Receive(int timeout_ms) {
  const std::optional<std::string> packet = ReadPacket(timeout_ms);
  if (!packet) return std::nullopt;
  const std::string name = packet->substr(0, packet->find('\n'));
  if (name.size() < packet->size() && std::ranges::count(kNetworkEvents, name) != 0) {
    unanswered_ = true;
    return Trip{
        .event = {.kind = kNetworkKind, .name = name, .response = {}, .report = packet->substr(name.size() + 1)},
        .only_watched = use_ == HoneynetUse::kWatch};
  }
  control_.Close();
  if (!decoy_->in && *packet == "done") return std::nullopt;
  return Trip{.event = {kNetworkKind, "lost", {}}, .fatal = true};
}

}  // namespace proctor
