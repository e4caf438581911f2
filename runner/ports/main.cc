// proctor-ports: lets a verifier in one machine reach the agent's TCP services in another, as `ssh -L` would.
//
// `export` runs in the agent's network namespace, and `import` in the verifier's. The controller joins the standard
// input and output of the two. They exchange messages as in common/wire/:
//
//   export  listening  addresses          At the start, and whenever they change.
//   import  connect    stream, address    The stream then carries that connection.
//   either  reset      stream             After its end: the socket there is closed, and takes no more.
//
// `import` writes a line to standard error once it listens wherever the agent does. It is confined, for its peer may be
// hostile, and it can only listen and accept.
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <list>
#include <map>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "runner/ports/connection.h"
#include "runner/ports/listeners.h"

namespace proctor::ports {
namespace {

constexpr double kLookEverySec = 0.1;
constexpr size_t kMaxConnections = 1024;  // More wait to be accepted.
constexpr size_t kMaxUnsentBytes = size_t{16} << 20;

class Forwarder final : public Outbox {
 public:
  explicit Forwarder(bool exports) : exports_(exports) {
    SetNonBlocking(in_);
    SetNonBlocking(out_);
  }

  void Run() {
    for (std::vector<pollfd> fds; Receive(); fds.clear()) {
      exports_ ? Announce() : Accept(fds);
      const bool had_room = HasRoom();
      connections_.remove_if([&](Connection& connection) {
        if (connection.Move(fds)) return false;
        if (connection.is_broken()) Post({"reset", {{"stream", connection.id()}}});
        return true;
      });
      const bool was_full = !had_room || !HasRoom();
      Flush();
      fds.push_back({in_.get(), POLLIN, 0});
      if (!unsent_.empty() || was_full) fds.push_back({out_.get(), POLLOUT, 0});
      Check(::poll(fds.data(), fds.size(), static_cast<int>(kLookEverySec * 1000)), "wait");
    }
  }

  bool HasRoom() const override { return unsent_.size() < kChunkBytes; }
  void Post(const Message& message) override {
    if (unsent_.size() > kMaxUnsentBytes) Fail("the other end has stopped listening");
    AppendMessage(unsent_, message);
  }

 private:
  // False once the other end has gone.
  bool Receive() {
    std::array<char, kChunkBytes> buffer;
    const std::optional<std::string_view> bytes = ReadSome(in_.get(), buffer);
    received_.Add(bytes.value_or(""));
    while (const std::optional<Message> message = received_.Next()) {
      if (streams_.Handle(*message)) continue;
      const Json& fields = message->fields;
      if (message->type == "reset") {
        const auto found = std::ranges::find(connections_, fields.at("stream").get<std::string>(), &Connection::id);
        if (found != connections_.end()) found->StopReading();
      } else if (message->type == "connect" && exports_) {
        connections_.emplace_back(streams_, fields.at("stream"), ConnectTo(fields.at("address")));
      } else if (message->type == "listening" && !exports_) {
        Mirror(fields.at("addresses"));
      } else {
        Fail("the other end spoke out of turn");
      }
    }
    return !bytes || !bytes->empty();
  }

  void Flush() {
    const ssize_t count = unsent_.empty() ? 0 : ::write(out_.get(), unsent_.data(), unsent_.size());
    if (count >= 0 || errno != EAGAIN) unsent_.erase(0, static_cast<size_t>(Check(count, "write to the other end")));
  }

  void Announce() {
    if (Now() < next_look_ || !HasRoom()) return;
    const std::set<std::string> addresses = ListeningAddresses();
    if (std::exchange(addresses_, addresses) != addresses) Post({"listening", {{"addresses", addresses}}});
    next_look_ = Now() + kLookEverySec;
  }

  // What the verifier listens on itself stays its own. IPv4 goes first, for an IPv6 socket may take both.
  void Mirror(const std::set<std::string>& addresses) {
    if (addresses.size() > kMaxPorts) Fail("the other end has too many ports");
    std::erase_if(listeners_, [&](const auto& item) { return !item.second || !addresses.contains(item.first); });
    std::vector<std::string> ordered(addresses.begin(), addresses.end());
    std::ranges::stable_sort(ordered, {}, &std::string::size);
    for (const std::string& address : ordered) {
      if (!listeners_.contains(address)) listeners_[address] = ListenOn(address);
    }
    if (!std::exchange(addresses_, addresses)) WriteAll(STDERR_FILENO, "listening\n", "standard error");
  }

  void Accept(std::vector<pollfd>& fds) {
    for (const auto& [address, listener] : listeners_) {
      if (!listener || connections_.size() >= kMaxConnections) continue;
      fds.push_back({listener.get(), POLLIN, 0});
      Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket) continue;
      const std::string stream = std::to_string(++serial_);
      Post({"connect", {{"stream", stream}, {"address", LocalAddressOf(socket)}}});
      connections_.emplace_back(streams_, stream, std::move(socket));
    }
  }

  bool exports_;
  Fd in_{STDIN_FILENO};
  Fd out_{STDOUT_FILENO};
  MessageReader received_;
  std::string unsent_;
  Streams streams_{*this};
  std::list<Connection> connections_;
  std::optional<std::set<std::string>> addresses_;  // As last announced.
  std::map<std::string, Fd> listeners_;
  double next_look_ = 0;
  int64_t serial_ = 0;
};

}  // namespace
}  // namespace proctor::ports

int main(int argc, char** argv) try {
  const std::string_view role = argc == 2 ? argv[1] : "";
  if (role != "export" && role != "import") proctor::Fail("proctor-ports is started by proctor");
  std::signal(SIGPIPE, SIG_IGN);
  proctor::ports::Forwarder(role == "export").Run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return proctor::kExitFault;
}
