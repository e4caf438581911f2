#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/base/fd.h"
#include "common/wire/link.h"

namespace proctor {

// What a Tunnel needs of the link. Neither call may block.
class Outbox {
 public:
  virtual ~Outbox() = default;
  virtual bool HasRoom() const = 0;
  virtual void Post(const Message& message) = 0;
};

// One end of many connections, carried as "tunnel" messages. The bytes are never looked at. Each connection has a
// window, so one that is not being read costs bounded memory and holds up no other. Nothing here blocks.
class Tunnel {
 public:
  static constexpr const char* kMessageType = "tunnel";
  static constexpr size_t kMaxConnections = 128;
  static constexpr size_t kWindowBytes = size_t{64} << 10;

  // `connect` makes a non-blocking socket for each connection that the peer opens. Without it the peer may open none.
  explicit Tunnel(Outbox& outbox, std::function<Fd()> connect = {}) : outbox_(outbox), connect_(std::move(connect)) {}

  bool CanOpen() const { return connections_.size() < kMaxConnections && outbox_.HasRoom(); }
  void Open(Fd socket);

  // Throws if the peer breaks the protocol.
  void Handle(const Message& message);

  // Wait on Watch(), then call Move(). It returns true if a socket at this end has hung up.
  void Watch(std::vector<pollfd>& fds) const;
  bool Move();

  // Connections whose socket at this end left, or is still there, without its answer.
  int64_t Unanswered() const;

 private:
  struct Connection {
    Fd socket;
    std::string unwritten = {};
    size_t unacknowledged = 0;     // Written here, and not yet credited to the peer.
    size_t credit = kWindowBytes;  // What we may send.
    bool peer_closed = false;
    bool spoke_last = false;  // Its socket, and not the peer.
  };

  bool MayRead(const Connection& connection) const;
  void Flush(int64_t id, Connection& connection);
  bool Forward(int64_t id, Connection& connection);
  void Post(int64_t id, const char* step, size_t count = 0, std::string_view bytes = {});

  Outbox& outbox_;
  std::function<Fd()> connect_;
  std::map<int64_t, Connection> connections_;
  int64_t last_id_ = 0;
  int64_t left_unanswered_ = 0;
};

}  // namespace proctor
