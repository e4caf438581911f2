#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/fd.h"

namespace proctor {

// The supervisor's end of a carrier of frames. Nothing here blocks.
class Port {
 public:
  virtual ~Port() = default;
  // Readable when a frame may have arrived.
  virtual int fd() const = 0;
  virtual size_t max_payload() const = 0;
  virtual std::optional<std::string> Read() = 0;
  // False if the frame should be offered again later.
  virtual bool Write(std::string_view frame) = 0;
};

// A packet socket to the controller, on the local back end.
std::unique_ptr<Port> SocketPort(Fd socket);

// Two files that the host writes and reads through the QEMU Guest Agent. Reading a file, unlike asking for a
// command's output, can be repeated, and needs no state in the agent.
std::unique_ptr<Port> MailboxPort(const std::filesystem::path& dir);

}  // namespace proctor
