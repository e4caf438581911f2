#pragma once

#include <poll.h>

#include <list>
#include <string>
#include <vector>

#include "common/base/fd.h"
#include "common/wire/stream.h"

namespace proctor {

// One end of many connections, each a socket joined to a stream. The bytes are never looked at. A connection closes
// whole when either end ends it, and is forgotten once both have. Nothing here blocks.
class Tunnel {
 public:
  static constexpr size_t kMaxConnections = 128;

  explicit Tunnel(Streams& streams) : streams_(streams) {}

  size_t size() const { return connections_.size(); }
  bool CanAdd() const { return connections_.size() < kMaxConnections; }
  // `socket` must not block. Throws unless CanAdd().
  void Add(const std::string& stream, Fd socket);

  // Wait on Watch(), then call Move(). It returns true if a socket at this end has hung up.
  void Watch(std::vector<pollfd>& fds) const;
  bool Move();
  // Ends every connection.
  void Close();

  // Connections whose socket at this end left, or is still there, without its answer.
  int64_t Unanswered() const;

 private:
  struct Connection {
    Connection(Streams& streams, const std::string& id, Fd own) : stream(streams, id), socket(std::move(own)) {}

    Stream stream;
    Fd socket;                // Closed once we have ended the stream.
    bool spoke_last = false;  // Its socket, and not the peer.
  };

  void Flush(Connection& connection);
  bool Forward(Connection& connection);

  Streams& streams_;
  std::list<Connection> connections_;
  int64_t left_unanswered_ = 0;
};

}  // namespace proctor
