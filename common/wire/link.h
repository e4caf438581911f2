#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/wire/frame.h"
#include "common/wire/message.h"

namespace proctor {

// One end of an ordered, exactly-once message stream over a transport that may lose, repeat or cut frames. It does no
// I/O. Each direction has one payload in flight, and every frame holds the sender's whole state, so a transport may be
// as crude as a file that each new frame overwrites.
class Link {
 public:
  Link() = default;
  explicit Link(size_t max_payload) : max_payload_(max_payload) {}

  void Send(const Message& message) { AppendMessage(unsent_, message); }
  // Throws if the peer's stream is malformed.
  std::optional<Message> Receive() { return received_.Next(); }

  // Ignores a damaged frame. Throws if the peer sends far more than Receive() has taken.
  void Accept(std::string_view text);

  // True while the peer lacks something that CurrentFrame() would tell it.
  bool HasNews() const { return news_ || (state_.payload.empty() && !unsent_.empty()); }
  std::string CurrentFrame();
  void MarkSent() { news_ = false; }
  // Call now and then, in case the last frame was lost.
  void Retransmit() { news_ = news_ || !state_.payload.empty(); }

  // Bytes that the peer has not acknowledged.
  size_t Backlog() const { return unsent_.size() + state_.payload.size(); }

 private:
  size_t max_payload_ = kMaxFramePayload;
  Frame state_;
  bool news_ = false;
  std::string unsent_;
  MessageReader received_;
};

}  // namespace proctor
