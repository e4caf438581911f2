#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "common/wire/link.h"
#include "common/wire/protocol.h"
#include "common/wire/tree_stream.h"
#include "common/wire/tunnel.h"
#include "host-shim/machine.h"

namespace proctor {

// What a session must know of its machine.
struct Greeting {
  bool is_vm = true;        // Then it is refused if it has any interface but `lo`.
  bool restored = false;    // From saved state, so it needs the time and new random numbers.
  std::string medium = {};  // The SHA-256 of the manifest of the medium in its drive, if it is to use one.
  MediumFiles medium_files = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Greeting, is_vm, restored, medium, medium_files)

// A conversation with the proctord of one machine. It waits out the carrier's outages, and does not count them against
// the machine. After any exception the machine must be thrown away.
class Session final : public Outbox {
 public:
  static constexpr double kMaxOutageSec = 600;
  static constexpr double kMaxInstallSec = 3600;  // Packages are slow to install under emulation.

  // Runs the preflight, and has the guest check its medium and install the packages on it.
  Session(std::shared_ptr<Machine> machine, Greeting greeting, double max_outage_sec = kMaxOutageSec);

  const MediumFiles& medium_files() const { return greeting_.medium_files; }
  // The sum of those since the last call, but for the briefest.
  double TakeOutageSec() { return std::exchange(past_outages_sec_, 0); }
  const MachineFacts& facts() const { return facts_; }

  // Everything up to the next call must finish within `seconds`, however the guest behaves.
  void BeginStage(std::string name, double seconds);
  void ExtendStage(double seconds) { deadline_ += seconds; }

  void Send(const Message& message);
  // A "fault" from the guest is thrown.
  Message Receive();
  Message Expect(std::string_view type);

  // For a caller with other things to wait for. Only Pump() blocks, and briefly.
  void Pump(std::vector<pollfd> also = {});
  std::optional<Message> Take();
  void Post(const Message& message) override;
  bool HasRoom() const override { return link_.Backlog() <= 4 * kChunkBytes; }

 private:
  void SitOut(const CarrierDown& fault, double since);

  std::shared_ptr<Machine> machine_;
  Greeting greeting_;
  Link link_;
  MachineFacts facts_;
  std::string stage_;
  double deadline_ = 0;
  double next_retransmit_ = 0;
  double max_outage_sec_;
  double outage_sec_ = 0;  // Of the one that is going on.
  double past_outages_sec_ = 0;
  double forgivable_sec_ = 0;  // Bounded, because a guest can feign outages.
};

}  // namespace proctor
