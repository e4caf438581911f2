#include "supervisor/service/sandbox/stdio.h"

#include <array>

namespace proctor::supervisor::service {
namespace {

// More than a pipe or a terminal can hold, so a daemon that goes on writing cannot hold up its parent's end.
constexpr size_t kMaxBehindBytes = size_t{2} << 20;

}  // namespace

Input::Input(EventLoop& loop, std::shared_ptr<Stream> stream, Fd fd)
    : loop_(loop), stream_(std::move(stream)), fd_(stream_ ? std::move(fd) : Fd()) {}

void Input::Move() {
  if (!stream_) return;
  if (const std::string_view bytes = stream_->received(); !bytes.empty()) {
    const ssize_t count = fd_ ? ::write(fd_.get(), bytes.data(), bytes.size()) : -1;
    if (count < 0 && errno != EAGAIN) fd_.Close();  // A program need not read all of its input.
    stream_->Consume(fd_ ? static_cast<size_t>(std::max<ssize_t>(count, 0)) : bytes.size());
  }
  if (!stream_->received().empty()) {
    loop_.watched().push_back({fd_.get(), POLLOUT, 0});
  } else if (stream_->ended()) {
    fd_.Close();
  }
}

void Output::Move() {
  const size_t room = stream_ ? stream_->Room() : kChunkBytes;
  if (!fd_ || room == 0 || (!loop_.Ready(fd_.get(), POLLIN) && behind_ == 0)) return;
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = ::read(fd_.get(), buffer.data(), room);
  if (count < 0 && errno == EAGAIN) {
    behind_ = 0;
  } else if (count <= 0) {  // A terminal says EIO when nobody has it open.
    fd_.Close();
    if (stream_) std::exchange(stream_, nullptr)->End();
  } else {
    std::string_view bytes(buffer.data(), static_cast<size_t>(count));
    behind_ -= std::min(behind_, bytes.size());
    if (stream_) stream_->Send(bytes);
    if (behind_ != 0) Job::progressed = true;
  }
}

void Output::CatchUp() { behind_ = kMaxBehindBytes; }

void ReadIfReady(EventLoop& loop, Capture& capture) {
  if (capture.open() && loop.Ready(capture.fd(), POLLIN)) capture.ReadOnce();
}

Job SendCapture(Capture& capture, Stream& stream) {
  capture.ReadRest();
  std::string_view unsent = capture.kept;
  co_await Until([&] { return stream.Send(unsent), unsent.empty(); });
  stream.End(capture.total(), capture.tail);
}

}  // namespace proctor::supervisor::service
