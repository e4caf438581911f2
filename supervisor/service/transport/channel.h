#pragma once

#include "common/wire/link.h"
#include "common/wire/port_link.h"
#include "supervisor/service/event_loop.h"
#include "supervisor/service/transport/transport.h"

namespace proctor::supervisor::service {

// Messages to and from the host. Nothing here blocks. When the host has gone, the process exits.
class Channel final : public Outbox {
 public:
  Channel(EventLoop& loop, std::unique_ptr<GuestTransport> transport)
      : loop_(loop), transport_(std::move(transport)), link_(transport_->max_payload()) {}

  // At the start and at the end of each turn of the loop.
  void Read();
  void Write();

  std::optional<Message> Take();
  void Post(const Message& message) override { port_ ? port_->Send(message) : link_.Send(message); }
  bool HasRoom() const override { return (port_ ? port_->Backlog() : link_.Backlog()) < 4 * kChunkBytes; }
  // For every message from here on.
  void UsePort(Fd port) { port_.emplace(std::move(port)); }

 private:
  EventLoop& loop_;
  std::unique_ptr<GuestTransport> transport_;
  Link link_;
  std::optional<PortLink> port_;
  double next_retransmit_ = 0;
};

}  // namespace proctor::supervisor::service
