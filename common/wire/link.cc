#include "common/wire/link.h"

namespace proctor {

void Link::Accept(std::string_view text) {
  const std::optional<Frame> frame = DecodeFrame(text);
  if (!frame) return;
  if (frame->ack == state_.number && !state_.payload.empty()) state_.payload.clear();
  if (frame->payload.empty()) return;
  news_ = true;  // Also for a repeat, which means that our acknowledgement has not arrived.
  if (frame->number != state_.ack + 1) return;
  received_.Add(frame->payload);
  ++state_.ack;
}

std::string Link::CurrentFrame() {
  if (state_.payload.empty() && !unsent_.empty()) {
    state_.payload = unsent_.substr(0, max_payload_);
    unsent_.erase(0, state_.payload.size());
    ++state_.number;
    news_ = true;
  }
  return EncodeFrame(state_);
}

}  // namespace proctor
