#include "common/wire/link.h"

#include "common/base/error.h"

// In the stream, a message is the sizes of its head and of its bytes (four bytes each, little-endian), the head (JSON)
// and the bytes.
namespace proctor {
namespace {

constexpr size_t kSizeBytes = 4;

void AppendSize(std::string& stream, size_t size) {
  for (size_t i = 0; i < kSizeBytes; ++i) stream += static_cast<char>(size >> (8 * i));
}

size_t ReadSize(std::string_view stream) {
  size_t size = 0;
  for (size_t i = 0; i < kSizeBytes; ++i) size |= size_t{static_cast<unsigned char>(stream[i])} << (8 * i);
  return size;
}

void CheckSize(size_t size) {
  if (size > kMaxMessageBytes) Fail("a message of {} bytes is over the limit", size);
}

}  // namespace

void Link::Send(const Message& message) {
  const std::string head = DumpJson({{"type", message.type}, {"fields", message.fields}});
  CheckSize(head.size() + message.bytes.size());
  AppendSize(unsent_, head.size());
  AppendSize(unsent_, message.bytes.size());
  unsent_ += head;
  unsent_ += message.bytes;
}

std::optional<Message> Link::Receive() {
  std::string_view stream = received_;
  if (stream.size() < 2 * kSizeBytes) return std::nullopt;
  const size_t head_size = ReadSize(stream);
  const size_t bytes_size = ReadSize(stream.substr(kSizeBytes));
  CheckSize(head_size + bytes_size);
  stream.remove_prefix(2 * kSizeBytes);
  if (stream.size() < head_size + bytes_size) return std::nullopt;

  Json head = ParseJsonObject(stream.substr(0, head_size));
  Message message{head.at("type").get<std::string>(), std::move(head.at("fields")),
                  std::string(stream.substr(head_size, bytes_size))};
  received_.erase(0, 2 * kSizeBytes + head_size + bytes_size);
  return message;
}

void Link::Accept(std::string_view text) {
  const std::optional<Frame> frame = DecodeFrame(text);
  if (!frame) return;
  if (frame->ack == state_.number && !state_.payload.empty()) state_.payload.clear();
  if (frame->payload.empty()) return;
  news_ = true;  // Also for a repeat, which means that our acknowledgement has not arrived.
  if (frame->number != state_.ack + 1) return;
  if (received_.size() > 2 * kMaxMessageBytes) Fail("the peer sends data that nobody asked for");
  received_ += frame->payload;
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
