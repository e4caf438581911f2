#pragma once

#include <vector>

#include "common/wire/link.h"
#include "common/wire/protocol.h"
#include "common/wire/tunnel.h"
#include "supervisor/files/tree_writer.h"
#include "supervisor/sandbox/capture.h"
#include "supervisor/sandbox/volume.h"
#include "supervisor/service/event_loop.h"
#include "supervisor/service/port.h"

namespace proctor {

// Messages to and from the controller. Send and Receive block, so while a sandbox runs use only Wait, Take and Post.
class Channel final : public Outbox {
 public:
  Channel(EventLoop& loop, Port& port) : loop_(loop), port_(port), link_(port.max_payload()) {}

  Message Receive();
  void Send(const Message& message);
  std::optional<Message> Take() { return link_.Receive(); }
  void Post(const Message& message) override { link_.Send(message); }
  bool HasRoom() const override { return link_.Backlog() < 4 * kChunkBytes; }

  // Waits for `fds`, and meanwhile keeps frames moving.
  void Wait(std::vector<pollfd> fds, int timeout_ms);

  // Never blocks: the event log bounds how many there are.
  void PostEvents(const char* phase, std::vector<Event> events);
  void SendCapture(const std::string& type, Capture& capture);
  void SendOutcome(Outcome outcome);
  TreeWriter ReceiveTree(const Volume& volume, uid_t owner);

 private:
  EventLoop& loop_;
  Port& port_;
  Link link_;
  double next_retransmit_ = 0;
};

// A volume that holds `folder`, with the given room to spare.
TmpfsOptions RoomFor(const Folder& folder, uid_t owner, int64_t spare_bytes = 0, int64_t spare_files = 0);

}  // namespace proctor
