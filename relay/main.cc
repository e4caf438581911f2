// proctor-relay: the only process that holds a provider's key. `proctor run` and `proctor relay` start it.
#include <fcntl.h>

#include <csignal>
#include <thread>

#include "common/host/secret.h"
#include "common/http/address.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "relay/allowlist.h"
#include "relay/server.h"

namespace proctor {
namespace {

constexpr int kInheritedListener = 3;
constexpr size_t kShortestSecret = 32;

std::string SharedSecret(const std::string& path) {
  if (!std::filesystem::exists(path)) {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) Reject("{}: cannot create it: {}", path, std::generic_category().message(errno));
    WriteAll(file.get(), RandomHex(kShortestSecret) + "\n", path);
    fmt::print(stderr, "proctor relay: wrote a new secret to {}; copy it to each controller\n", Printable(path));
  }
  std::string secret = ReadSecretFile(path);
  if (secret.size() < kShortestSecret) Reject("{}: a secret needs at least {} characters", path, kShortestSecret);
  return secret;
}

[[noreturn]] void RunRelay(const RelaySettings& settings) {
  const bool shared = !settings.listen.empty();
  const Peers peers(settings.peers);
  std::vector<FoundKey> keys = LoadKeys(settings.models);
  LoadAllowlists();
  std::deque<ServedModel> models;
  for (size_t i = 0; i < keys.size(); ++i) {
    CheckAddedFields(settings.models[i].model);
    models.emplace_back(settings.models[i], std::move(keys[i]));
  }

  const Address address = shared ? ResolveAddress(settings.listen, "--listen") : Address();
  if (shared && settings.peers.empty() && !peers.Allow(address.Host())) {
    Reject("--listen {} reaches beyond this machine, so --allow must say who may connect", settings.listen);
  }
  const std::string secret = shared ? SharedSecret(settings.secret_file) : ReadUpTo(STDIN_FILENO, kMaxSecretBytes);
  if (secret.size() < kShortestSecret) Fail("no secret came on standard input");
  Budget budget(settings);
  const Fd listener = shared ? Listen(address) : Fd(kInheritedListener);
  if (shared) fmt::print(stderr, "proctor relay: listening on {}\n", LocalAddress(listener).Text());

  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, signal);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  const Relay relay{models, Sha256Hex(secret), budget};
  std::thread([&] { ServeForEver(relay, listener, peers); }).detach();
  int received = 0;
  ::sigwait(&stops, &received);
  budget.Halt();  // Calls in flight stay reserved.
  ::_exit(0);
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) {
  using namespace proctor;
  try {
    ShieldMemory();
    std::signal(SIGPIPE, SIG_IGN);
    if (argc != 2 || argv[1][0] != '{') Reject("this program is started by `proctor run` and `proctor relay`");
    RunRelay(ParseJsonObject(argv[1]).get<RelaySettings>());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "proctor: %s\n", Printable(error.what()).c_str());
    return dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitFault;
  }
}
