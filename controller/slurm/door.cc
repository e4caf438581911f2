#include "controller/slurm/door.h"

#include <algorithm>

#include "common/base/clock.h"

namespace proctor {
namespace {

constexpr size_t kMaxCallers = 512;
constexpr double kHelloSec = 30;

}  // namespace

Door::Door(const Address& address) : listener_(Listen(address)) {
  SetNonBlocking(listener_);
  thread_ = std::thread([this] { Serve(); });
}

Door::~Door() {
  stop_.write.Close();
  thread_.join();
}

Credential Door::Invite(const std::string& guest) {
  Disinvite(guest);
  Credential credential = NewCredential();
  const std::scoped_lock lock(mutex_);
  invitations_[credential.identity] = {guest, credential.secret};
  return credential;
}

void Door::Disinvite(const std::string& guest) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(invitations_, [&](const auto& item) { return item.second.guest == guest; });
}

std::vector<Door::Arrival> Door::TakeArrivals() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(arrivals_, {});
}

void Door::Serve() {
  std::list<Caller> callers;
  for (;;) {
    std::vector<pollfd> fds = {{stop_.read.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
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
void Door::Admit(std::list<Caller>& callers) try {
  Address peer;
  Fd socket = Accept(listener_, peer);
  const auto stranger = std::ranges::find(callers, "", &Caller::guest);
  if ((!socket || callers.size() >= kMaxCallers) && stranger != callers.end()) callers.erase(stranger);
  if (!socket) return std::this_thread::sleep_for(std::chrono::milliseconds(1));  // We may be out of descriptors.
  const auto lookup = [this](const std::string& identity) -> std::optional<std::string> {
    const std::scoped_lock lock(mutex_);
    const auto found = invitations_.find(identity);
    return found != invitations_.end() ? std::optional(found->second.secret) : std::nullopt;
  };
  callers.push_back({std::make_unique<Channel>(std::move(socket), lookup), Now() + kHelloSec});
} catch (const std::exception&) {
  // A node tries again.
}

// A secret is spent only by one who has it, since anybody on the way may learn its identity.
bool Door::Hear(Caller& caller) try {
  if (!caller.channel->Handshake()) return false;
  if (caller.guest.empty()) {
    const std::scoped_lock lock(mutex_);
    const auto invitation = invitations_.extract(caller.channel->identity());
    if (!invitation) return true;
    caller.guest = invitation.mapped().guest;
  }
  std::optional<Json> hello = caller.channel->Take();
  if (!hello) return false;
  caller.channel->Send({{"type", "welcome"}});
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back({caller.guest, std::move(*hello), std::move(caller.channel)});
  return true;
} catch (const std::exception&) {
  return true;
}

}  // namespace proctor
