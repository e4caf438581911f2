#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/base/fd.h"
#include "common/wire/stream.h"

namespace proctor::supervisor::service {

// Drains one of a sandbox's pipes. It keeps the first `limit` bytes and counts the rest, so a flood costs no memory
// and never blocks its writer.
class Capture {
 public:
  Capture(Fd pipe, size_t limit) : pipe_(std::move(pipe)), room_(limit) {}

  int fd() const { return pipe_.get(); }

  // One read at most, so that the caller gets back to its deadline. False if there was nothing.
  bool ReadOnce() {
    if (!pipe_) return false;
    std::array<char, 65536> buffer;
    const auto chunk = ReadSome(pipe_.get(), buffer);
    if (chunk && chunk->empty()) pipe_.Close();
    if (!chunk || chunk->empty()) return false;
    const std::string_view wanted = chunk->substr(0, room_);
    kept += wanted;
    room_ -= wanted.size();
    tail += chunk->substr(std::max(wanted.size(), chunk->size() - std::min(chunk->size(), kOutputTailBytes)));
    tail.erase(0, tail.size() - std::min(tail.size(), kOutputTailBytes));
    total_ += static_cast<int64_t>(chunk->size());
    return true;
  }

  // For when the sandbox is empty, and the pipe can no longer grow.
  void ReadRest() {
    while (ReadOnce()) {
    }
  }

  bool open() const { return static_cast<bool>(pipe_); }
  // Its writers get EPIPE from here on.
  void Close() { pipe_.Close(); }

  int64_t total() const { return total_; }

  std::string kept;  // The caller may consume it.
  std::string tail;  // The end of what was not kept, where a program says why it failed.

 private:
  Fd pipe_;
  size_t room_;
  int64_t total_ = 0;
};

}  // namespace proctor::supervisor::service
