#include "runner/ports/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/base/error.h"

namespace proctor::ports {

Connection::Connection(Streams& streams, std::string id, Fd socket)
    : stream_(streams, std::move(id)), socket_(std::move(socket)) {
  const int on = 1;
  if (socket_) Check(::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "set TCP_NODELAY");
}

bool Connection::Move(std::vector<pollfd>& fds) {
  Write();
  Read();
  const int events =
      (reading_ && stream_.Room() > 0 ? POLLIN : 0) | (!writing_ || stream_.received().empty() ? 0 : POLLOUT);
  if (events != 0) fds.push_back({socket_.get(), static_cast<short>(events), 0});
  return reading_ || writing_;
}

void Connection::Write() {
  if (!writing_) return;
  if (const std::string_view bytes = stream_.received(); !bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) stream_.Consume(static_cast<size_t>(count));
    broken_ = count < 0 && errno != EAGAIN;  // There may still be a reply to read.
    writing_ = !broken_;
  }
  if (stream_.ended() && stream_.received().empty() && std::exchange(writing_, false))
    ::shutdown(socket_.get(), SHUT_WR);
}

void Connection::Read() {
  if (!reading_ || stream_.Room() == 0) return;
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), stream_.Room(), 0);
  if (count < 0 && errno == EAGAIN) return;
  reading_ = count > 0;
  if (!reading_) return stream_.End();
  std::string_view bytes(buffer.data(), static_cast<size_t>(count));
  stream_.Send(bytes);
}

}  // namespace proctor::ports
