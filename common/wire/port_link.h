#pragma once

#include <poll.h>

#include "common/base/fd.h"
#include "common/wire/message.h"

namespace proctor {

// One end of the messages on a VM's data port. The port loses nothing, so they cross as they are, with no frames.
class PortLink {
 public:
  // `fd` must not block.
  explicit PortLink(Fd fd) : fd_(std::move(fd)) {}

  void Send(const Message& message) { AppendMessage(unsent_, message); }
  std::optional<Message> Receive() { return received_.Next(); }
  size_t Backlog() const { return unsent_.size(); }
  size_t bytes_read() const { return bytes_read_; }

  pollfd Watch() const { return {fd_.get(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT), 0}; }
  // These two return false once the other end has gone.
  bool Read();
  bool Write();

 private:
  Fd fd_;
  std::string unsent_;
  MessageReader received_;
  size_t bytes_read_ = 0;
};

}  // namespace proctor
