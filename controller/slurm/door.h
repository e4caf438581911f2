#pragma once

#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "common/http/address.h"
#include "controller/slurm/channel.h"

namespace proctor {

// The controller's listener. It has a thread of its own, on which no peer is ever waited for.
class Door {
 public:
  struct Arrival {
    std::string guest;
    Json hello;  // Its first message.
    std::unique_ptr<Channel> channel;
  };

  explicit Door(const Address& address);
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  ~Door();

  Address address() const { return LocalAddress(listener_); }

  // Good for one connection. It takes the place of any that `guest` had.
  Credential Invite(const std::string& guest);
  void Disinvite(const std::string& guest);
  std::vector<Arrival> TakeArrivals();

 private:
  struct Invitation {
    std::string guest;
    std::string secret;
  };
  struct Caller {
    std::unique_ptr<Channel> channel;
    double deadline;
    std::string guest = {};  // Once it has shown its secret.
  };

  void Serve();
  void Admit(std::list<Caller>& callers);
  // True if we have done with it.
  bool Hear(Caller& caller);

  Fd listener_;
  Pipe stop_ = MakePipe();
  std::mutex mutex_;                               // For the next two.
  std::map<std::string, Invitation> invitations_;  // By identity.
  std::vector<Arrival> arrivals_;
  std::thread thread_;
};

}  // namespace proctor
