#pragma once

#include <memory>

#include "common/wire/stream.h"
#include "supervisor/service/event_loop.h"
#include "supervisor/service/sandbox/capture.h"

// Joins a command's descriptors to streams. Call Move() at every step.
namespace proctor::supervisor::service {

// From a stream to a pipe or a terminal. Without a stream the input is empty.
class Input {
 public:
  Input(EventLoop& loop, std::shared_ptr<Stream> stream, Fd fd);
  void Move();

 private:
  EventLoop& loop_;
  std::shared_ptr<Stream> stream_;
  Fd fd_;
};

// From a pipe or a terminal to a stream, which ends with it. While the stream has no credit, the writer waits. Without
// a stream the output is thrown away.
class Output {
 public:
  Output(EventLoop& loop, Fd fd, std::shared_ptr<Stream> stream)
      : loop_(loop), fd_(std::move(fd)), stream_(std::move(stream)) {}
  void Move();
  bool ended() const { return !fd_; }

  // Afterwards, caught_up() says when all that had been written by now has been sent.
  void CatchUp();
  bool caught_up() const { return ended() || behind_ == 0; }

 private:
  EventLoop& loop_;
  Fd fd_;
  std::shared_ptr<Stream> stream_;
  size_t behind_ = 0;  // At most.
};

void ReadIfReady(EventLoop& loop, Capture& capture);
// For when the sandbox is empty: what was kept, and then the true total with the tail.
Job SendCapture(Capture& capture, Stream& stream);

}  // namespace proctor::supervisor::service
