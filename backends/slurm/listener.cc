#include "backends/slurm/listener.h"

#include <algorithm>

#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr size_t kMaxCallers = 512;
constexpr double kHelloSec = 30;

}  // namespace

Listener::Listener(const Address& address) : socket_(Listen(address)) {
  SetNonBlocking(socket_);
  thread_ = std::thread([this] { Serve(); });
}

Listener::~Listener() {
  stop_.write.Close();
  thread_.join();
}

Credential Listener::IssueCredential(const std::string& job) {
  RevokeCredential(job);
  Credential credential = NewCredential();
  const std::scoped_lock lock(mutex_);
  issued_[credential.identity] = {job, credential.secret};
  return credential;
}

void Listener::RevokeCredential(const std::string& job) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(issued_, [&](const auto& item) { return item.second.job == job; });
}

std::vector<Listener::Arrival> Listener::TakeArrivals() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(arrivals_, {});
}

void Listener::Serve() {
  std::list<Caller> callers;
  for (;;) {
    std::vector<pollfd> fds = {{stop_.read.get(), POLLIN, 0}, {socket_.get(), POLLIN, 0}};
    for (const Caller& caller : callers) fds.push_back(caller.channel->Awaited());
    ::poll(fds.data(), static_cast<nfds_t>(fds.size()), 1000);
    if (fds[0].revents != 0) return;
    auto caller = callers.begin();
    for (size_t i = 2; i < fds.size(); ++i) {
      const bool done = (fds[i].revents != 0 && Hear(*caller)) || Now() > caller->deadline;
      caller = done ? callers.erase(caller) : std::next(caller);
    }
    if (fds[1].revents != 0) Admit(callers);
  }
}

// Silent strangers cannot fill the room: the one who came first makes way.
void Listener::Admit(std::list<Caller>& callers) try {
  Address peer;
  Fd socket = Accept(socket_, peer);
  const auto stranger = std::ranges::find(callers, "", &Caller::job);
  if ((!socket || callers.size() >= kMaxCallers) && stranger != callers.end()) callers.erase(stranger);
  if (!socket) return std::this_thread::sleep_for(std::chrono::milliseconds(1));  // We may be out of descriptors.
  const auto lookup = [this](const std::string& identity) -> std::optional<std::string> {
    const std::scoped_lock lock(mutex_);
    const auto found = issued_.find(identity);
    return found != issued_.end() ? std::optional(found->second.secret) : std::nullopt;
  };
  callers.push_back({std::make_unique<Channel>(std::move(socket), lookup), Now() + kHelloSec});
} catch (const std::exception&) {
  // A node tries again.
}

// A secret is spent only by one who has it, since anybody on the way may learn its identity.
bool Listener::Hear(Caller& caller) try {
  if (!caller.channel->Handshake()) return false;
  if (caller.job.empty()) {
    const std::scoped_lock lock(mutex_);
    const auto issued = issued_.extract(caller.channel->identity());
    if (!issued) return true;
    caller.job = issued.mapped().job;
  }
  std::optional<Json> hello = caller.channel->Take();
  if (!hello) return false;
  caller.channel->Send({{"type", "welcome"}});
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back({caller.job, std::move(*hello), std::move(caller.channel)});
  return true;
} catch (const std::exception&) {
  return true;
}

}  // namespace proctor
