#pragma once

#include <memory>
#include <string_view>

#include "common/wire/link.h"
#include "common/wire/protocol.h"
#include "common/wire/tunnel.h"
#include "host-shim/machine.h"

namespace proctor {

// A conversation with the proctord of one machine. After any exception the machine must be thrown away.
class Session final : public Outbox {
 public:
  // Runs the preflight. With `expect_no_network`, a machine with any interface but `lo` is refused.
  Session(std::unique_ptr<Machine> machine, bool expect_no_network);

  const Machine& machine() const { return *machine_; }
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
  std::unique_ptr<Machine> machine_;
  Link link_;
  MachineFacts facts_;
  std::string stage_;
  double deadline_ = 0;
  double next_retransmit_ = 0;
};

}  // namespace proctor
