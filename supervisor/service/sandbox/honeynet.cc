#include "supervisor/service/sandbox/honeynet.h"

#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/wire/scorer_control.h"

namespace proctor::supervisor::service {
namespace {

constexpr double kStartTimeoutSec = 45;

}  // namespace

Honeynet::~Honeynet() {
  if (sandbox_) sandbox_->Destroy();
}

Job Honeynet::Start(SandboxSetup& agent) {
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_SEQPACKET);
  control_ = std::move(ends.first);
  SandboxOptions options(context_.Compile(context_.honeynet_policy.value()));
  options.limits.wall_sec = 100 * kMaxSeconds;  // It lives as long as its agent, whose clock may stand still.
  options.setup.argv.push_back(kSandboxHelpersDir + std::string("/proctor-honeynet"));
  options.setup.binds.push_back(Bind(HelpersDir(), kSandboxHelpersDir));
  options.setup.pinned = false;
  options.fds.push_back(std::move(ends.second));
  sandbox_ = std::make_shared<Sandbox>(context_);
  co_await sandbox_->Start(std::move(options));

  const double deadline = Now() + kStartTimeoutSec;
  co_await Until([&] { return HasNews() || context_.loop.Passed(deadline); });
  const std::string certificate = IsReady(control_.get(), POLLIN) ? ReadPacket() : "";
  if (certificate.empty()) Fail("the honeynet did not start");
  agent.files[kResolverFile] = "nameserver 192.0.2.53\n";  // Any address will do but a loopback one.
  agent.files[kNameServiceFile] = "passwd: files\ngroup: files\nhosts: files dns\n";
  agent.files[kAuthorityFile] += certificate;
  for (const char* name : kAuthorityVariables) agent.environment[name] = kAuthorityFile;
}

void Honeynet::Listen(std::span<const Fd> sockets) {
  std::vector<int> numbers;
  for (const Fd& socket : sockets) numbers.push_back(socket.get());
  errno = SendPacket(control_.get(), "s", 1, numbers);
  if (errno != 0) Check(-1, "hand its sockets to the honeynet");
}

bool Honeynet::HasNews() {
  return control_ && context_.loop.Ready(control_.get(), POLLIN) && IsReady(control_.get(), POLLIN);
}

// A failure shows as the next event, "lost".
void Honeynet::Acknowledge() {
  if (std::exchange(unanswered_, false)) SendPacket(control_.get(), "a", 1);
}

void Honeynet::Drain() {
  sandbox_->in.Close();
  Acknowledge();
}

std::string Honeynet::ReadPacket() {
  std::string packet(kMaxReportBytes, '\0');
  packet.resize(ReceivePacket(control_.get(), packet.data(), packet.size()).size);
  return packet;
}

// It reads what the agent sends, so it is no more trusted than the agent. Its failure is therefore the agent's score,
// and an agent must not go on unobserved.
std::optional<Event> Honeynet::Take() {
  const std::string packet = ReadPacket();
  const std::string name = packet.substr(0, packet.find('\n'));
  if (name.size() < packet.size() && std::ranges::count(kNetworkEvents, name) != 0) {
    unanswered_ = true;
    return Event{.kind = kNetworkKind, .name = name, .response = {}, .report = packet.substr(name.size() + 1)};
  }
  control_.Close();
  if (!sandbox_->in && packet == "done") return std::nullopt;
  return Event{kNetworkKind, "lost", {}};
}

}  // namespace proctor::supervisor::service
