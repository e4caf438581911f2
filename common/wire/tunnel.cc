#include "common/wire/tunnel.h"

#include <sys/socket.h>

#include <array>

#include "common/base/error.h"

namespace proctor {

void Tunnel::Open(Fd socket) {
  connections_.emplace(++last_id_, Connection{std::move(socket)});
  Post(last_id_, "open");
}

void Tunnel::Handle(const Message& message) {
  const auto id = message.fields.at("id").get<int64_t>();
  const auto step = message.fields.at("step").get<std::string>();
  if (step == "open") {
    if (!connect_ || id <= last_id_) Fail("the peer opened a connection out of turn");
    last_id_ = id;
    // An honest peer may be a little ahead of us, while we still flush connections that it has closed.
    if (connections_.size() >= 2 * kMaxConnections) return Post(id, "close");
    connections_.emplace(id, Connection{connect_()});
    return;
  }
  const auto found = connections_.find(id);
  if (found == connections_.end()) {  // Our "close" is on its way.
    left_unanswered_ += message.bytes.empty() ? 0 : 1;
    return;
  }
  Connection& connection = found->second;
  const auto count = message.fields.at("count").get<size_t>();
  if (connection.unwritten.size() + connection.unacknowledged + message.bytes.size() > kWindowBytes ||
      count > kWindowBytes - connection.credit) {
    Fail("the peer overran a connection's window");
  }
  connection.unwritten += message.bytes;
  connection.spoke_last = connection.spoke_last && message.bytes.empty();
  connection.credit += count;
  connection.peer_closed = connection.peer_closed || step == "close";
}

int64_t Tunnel::Unanswered() const {
  int64_t count = left_unanswered_;
  for (const auto& item : connections_) count += item.second.spoke_last ? 1 : 0;
  return count;
}

bool Tunnel::MayRead(const Connection& connection) const {
  return !connection.peer_closed && connection.credit > 0 && outbox_.HasRoom();
}

void Tunnel::Watch(std::vector<pollfd>& fds) const {
  for (const auto& [id, connection] : connections_) {
    const int events = (MayRead(connection) ? POLLIN : 0) | (connection.unwritten.empty() ? 0 : POLLOUT);
    if (events != 0) fds.push_back({connection.socket.get(), static_cast<short>(events), 0});
  }
}

bool Tunnel::Move() {
  bool hung_up = false;
  for (auto item = connections_.begin(); item != connections_.end();) {
    auto& [id, connection] = *item;
    Flush(id, connection);
    const bool ended = MayRead(connection) && !Forward(id, connection);
    hung_up = hung_up || ended;
    item = ended || (connection.peer_closed && connection.unwritten.empty()) ? connections_.erase(item) : ++item;
  }
  return hung_up;
}

void Tunnel::Flush(int64_t id, Connection& connection) {
  std::string& bytes = connection.unwritten;
  if (bytes.empty()) return;
  const ssize_t sent = ::send(connection.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  // After an error the bytes are dropped, but there may still be a reply to read.
  const size_t done = sent < 0 ? bytes.size() : static_cast<size_t>(sent);
  bytes.erase(0, done);
  connection.unacknowledged += done;
  if (connection.unacknowledged >= kWindowBytes / 4) Post(id, "credit", std::exchange(connection.unacknowledged, 0));
}

bool Tunnel::Forward(int64_t id, Connection& connection) {
  std::array<char, kWindowBytes> buffer;
  const ssize_t count = ::recv(connection.socket.get(), buffer.data(), connection.credit, 0);
  if (count < 0 && errno == EAGAIN) return true;
  if (count <= 0) {
    left_unanswered_ += connection.spoke_last ? 1 : 0;
    Post(id, "close");
    return false;
  }
  connection.spoke_last = true;
  connection.credit -= static_cast<size_t>(count);
  Post(id, "data", 0, {buffer.data(), static_cast<size_t>(count)});
  return true;
}

void Tunnel::Post(int64_t id, const char* step, size_t count, std::string_view bytes) {
  outbox_.Post({kMessageType, {{"id", id}, {"step", step}, {"count", count}}, std::string(bytes)});
}

}  // namespace proctor
