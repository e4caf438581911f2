#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>

#include "common/host/process.h"
#include "common/http/address.h"
#include "relay/client/settings.h"

namespace proctor {

// A trial's caps are more than its run or its relay has left.
class BudgetUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The controller's hold on a relay. Both constructors return once the relay answers, or throw an InputError.
// Several threads may use it. One that revives the relay becomes its parent, and must outlive the need for it.
class RelayClient {
 public:
  // Starts a relay of our own, which ends with this object.
  explicit RelayClient(RelaySettings settings);
  RelayClient(const std::string& host_and_port, std::string secret);

  const Address& address() const { return address_; }
  const Json& description() const { return description_; }

  // One of the control routes. It tries again for a while if the relay is away, as during a restart.
  Json Call(std::string_view route, const Json& request, double timeout_sec = 60);

  // Starts our own relay again, on the same socket and ledger, if it has died. Throws if that fails.
  void Revive();

 private:
  void Start();
  Json CallOnce(std::string_view route, const Json& request, double seconds);

  Address address_;
  std::string secret_;
  std::optional<RelaySettings> own_;
  Fd listener_;
  std::mutex mutex_;  // For the next three.
  std::unique_ptr<Process> process_;
  int restarts_ = 0;
  std::string dead_;  // Why it will not come back.
  Json description_;
};

std::filesystem::path RelayProgram();

}  // namespace proctor
