#pragma once

#include "supervisor/service/sandbox/sandbox.h"

namespace proctor::supervisor::service {

// proctor-honeynet, in a sandbox of its own. It gets listening sockets from the agent's network namespace, and can make
// no other, so it has nowhere to forward to. Over a packet socket it sends its CA's certificate, and then events, each
// "name\nJSON". It answers the agent only once we have acknowledged the event.
class Honeynet {
 public:
  explicit Honeynet(Context& context) : context_(context) {}
  Honeynet(const Honeynet&) = delete;
  Honeynet& operator=(const Honeynet&) = delete;
  ~Honeynet();

  // Also gives the agent its resolver and the certificate.
  Job Start(SandboxSetup& agent);
  void Listen(std::span<const Fd> sockets);

  // For a job's wait. True once for each thing that Take() has.
  bool HasNews();
  // An event named "lost" if it has failed. Nullopt at its orderly end.
  std::optional<Event> Take();
  // Lets the agent have the answer to the last event.
  void Acknowledge();
  // Has it report what is left in its sockets, and exit.
  void Drain();
  bool ended() const { return !control_; }

 private:
  std::string ReadPacket();

  Context& context_;
  std::shared_ptr<Sandbox> sandbox_;
  Fd control_;
  bool unanswered_ = false;
};

}  // namespace proctor::supervisor::service
