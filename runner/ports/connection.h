#pragma once

#include <poll.h>

#include <vector>

#include "common/base/fd.h"
#include "common/wire/stream.h"

namespace proctor::ports {

// A socket joined to a stream. Unlike a Tunnel's, each direction ends by itself, as clients of any protocol may expect.
class Connection {
 public:
  // With an empty `socket` it ends at once.
  Connection(Streams& streams, std::string id, Fd socket);

  // False once both directions have ended. Adds what it waits for.
  bool Move(std::vector<pollfd>& fds);
  // The other end's socket takes no more.
  void StopReading() { reading_ = false; }
  // Ours took no more, so the other end must be told.
  bool is_broken() const { return broken_; }
  const std::string& id() const { return stream_.id(); }

 private:
  void Write();
  void Read();

  Stream stream_;
  Fd socket_;
  bool reading_ = true;
  bool writing_ = true;
  bool broken_ = false;
};

}  // namespace proctor::ports
