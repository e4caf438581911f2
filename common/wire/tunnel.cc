#include "common/wire/tunnel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr size_t kMaxConnectionNameBytes = 128;  // A sandbox's name, a '/' and a number.

}  // namespace

void Tunnel::Add(const std::string& stream, Fd socket) {
  if (stream.size() > kMaxConnectionNameBytes || stream.find('/') == std::string::npos)
    Fail("the peer gave a connection a malformed name");
  // The peer may have ended one and opened the next since our last Move().
  if (!CanAdd()) connections_.remove_if([](const Connection& old) { return !old.socket && old.stream.ended(); });
  if (!CanAdd()) Fail("the peer opened more than {} connections", kMaxConnections);
  connections_.emplace_back(streams_, stream, std::move(socket));
}

int64_t Tunnel::Unanswered() const {
  return left_unanswered_ + std::ranges::count(connections_, true, &Connection::spoke_last);
}

void Tunnel::Watch(std::vector<pollfd>& fds) const {
  for (const Connection& connection : connections_) {
    const Stream& stream = connection.stream;
    const int events = (!stream.ended() && stream.Room() > 0 ? POLLIN : 0) | (stream.received().empty() ? 0 : POLLOUT);
    if (events != 0) fds.push_back({connection.socket.get(), static_cast<short>(events), 0});
  }
}

bool Tunnel::Move() {
  bool hung_up = false;
  for (auto item = connections_.begin(); item != connections_.end();) {
    Flush(*item);
    hung_up = !Forward(*item) || hung_up;
    const bool done = item->stream.ended() && item->stream.received().empty();
    if (done && item->socket) item->stream.End();
    item = done ? connections_.erase(item) : std::next(item);
  }
  return hung_up;
}

void Tunnel::Close() {
  for (Connection& connection : connections_) {
    if (connection.socket) connection.stream.End();
  }
  connections_.clear();
}

void Tunnel::Flush(Connection& connection) {
  const std::string_view bytes = connection.stream.received();
  if (bytes.empty()) return;
  connection.spoke_last = false;
  left_unanswered_ += connection.socket ? 0 : 1;
  const ssize_t sent = ::send(connection.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  // After an error the bytes are dropped, but there may still be a reply to read.
  connection.stream.Consume(sent < 0 ? bytes.size() : static_cast<size_t>(sent));
}

// False if the socket has just hung up.
bool Tunnel::Forward(Connection& connection) {
  const size_t room = connection.socket && !connection.stream.ended() ? connection.stream.Room() : 0;
  if (room == 0) return true;
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = ::recv(connection.socket.get(), buffer.data(), room, 0);
  if (count < 0 && errno == EAGAIN) return true;
  if (count <= 0) {
    left_unanswered_ += std::exchange(connection.spoke_last, false) ? 1 : 0;
    connection.socket.Close();
    connection.stream.End();
    return false;
  }
  connection.spoke_last = true;
  std::string_view bytes(buffer.data(), static_cast<size_t>(count));
  connection.stream.Send(bytes);
  return true;
}

}  // namespace proctor
