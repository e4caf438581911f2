#pragma once

#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/slurm/channel.h"
#include "common/http/address.h"

namespace proctor {

// The controller's listener. It has a thread of its own, on which no peer is ever waited for.
class Listener {
 public:
  struct Arrival {
    std::string job;
    Json hello;  // Its first message.
    std::unique_ptr<Channel> channel;
  };

  explicit Listener(const Address& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  Address address() const { return LocalAddress(socket_); }

  // Good for one connection. It takes the place of any that `job` had.
  Credential IssueCredential(const std::string& job);
  void RevokeCredential(const std::string& job);
  std::vector<Arrival> TakeArrivals();

 private:
  struct Issued {
    std::string job;
    std::string secret;
  };
  struct Caller {
    std::unique_ptr<Channel> channel;
    double deadline;
    std::string job = {};  // Once it has shown its secret.
  };

  void Serve();
  void Admit(std::list<Caller>& callers);
  // True if we have done with it.
  bool Hear(Caller& caller);

  Fd socket_;
  Pipe stop_ = MakePipe();
  std::mutex mutex_;                      // For the next two.
  std::map<std::string, Issued> issued_;  // By identity.
  std::vector<Arrival> arrivals_;
  std::thread thread_;
};

}  // namespace proctor
