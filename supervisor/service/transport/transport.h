#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/fd.h"

namespace proctor::supervisor::service {

// The supervisor's end of a transport of frames. Nothing here blocks.
class GuestTransport {
 public:
  virtual ~GuestTransport() = default;
  // Readable when a frame may have arrived.
  virtual int fd() const = 0;
  virtual size_t max_payload() const = 0;
  virtual std::optional<std::string> Read() = 0;
  // False if the frame should be offered again later.
  virtual bool Write(std::string_view frame) = 0;
};

// A packet socket to the controller, on the local back end.
std::unique_ptr<GuestTransport> SocketTransport(Fd socket);

// Two files that the host writes and reads through the QEMU Guest Agent. Reading a file, unlike asking for a
// command's output, can be repeated, and needs no state in the agent. `events` is inotify's, on the host's file.
std::unique_ptr<GuestTransport> MailboxTransport(Fd events, Fd from_host, Fd to_host);

// Root then kills every sandbox and frees every volume.
[[noreturn]] inline void ExitBecauseHostIsGone() { ::_exit(0); }

}  // namespace proctor::supervisor::service
