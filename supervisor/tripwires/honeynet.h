#pragma once

#include "supervisor/sandbox/sandbox.h"
#include "supervisor/tripwires/tripwire.h"

namespace proctor {

// proctor-honeynet, in a sandbox of its own. It gets listening sockets from the agent's network namespace, and can make
// no other, so it has nowhere to forward to. Over a packet socket it sends its CA's certificate, and then events, each
// "name\nJSON". It answers the agent only once we have acknowledged the event.
class Honeynet final : public Tripwire {
 public:
  Honeynet(const Kernel& kernel, HoneynetUse use);

  // Gives the agent its resolver and the certificate.
  void Equip(Command& agent) const;
  // What StealNetwork() made.
  void Listen(std::vector<Fd> network);

  int fd() const override { return control_.get(); }
  std::optional<Trip> Take() override { return Receive(0); }
  void Release() override;
  std::optional<Trip> Drain() override;

 private:
  std::optional<std::string> ReadPacket(int timeout_ms);
  std::optional<Trip> Receive(int timeout_ms);

  HoneynetUse use_;
  std::optional<Sandbox> decoy_;
  Fd control_;
  Fd steering_;
  std::string certificate_;
  bool unanswered_ = false;
  double drain_left_sec_ = 20;
};

}  // namespace proctor
