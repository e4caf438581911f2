#include "common/wire/message.h"

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr size_t kSizeBytes = 4;

void AppendSize(std::string& bytes, size_t size) {
  for (size_t i = 0; i < kSizeBytes; ++i) bytes += static_cast<char>(size >> (8 * i));
}

size_t ReadSize(std::string_view bytes) {
  size_t size = 0;
  for (size_t i = 0; i < kSizeBytes; ++i) size |= size_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return size;
}

void CheckSize(size_t size) {
  if (size > kMaxMessageBytes) Fail("a message of {} bytes is over the limit", size);
}

}  // namespace

void AppendMessage(std::string& bytes, const Message& message) {
  const std::string head = R"({"type":)" + DumpJson(message.type) + R"(,"fields":)" + DumpJson(message.fields) + "}";
  CheckSize(head.size() + message.bytes.size());
  AppendSize(bytes, head.size());
  AppendSize(bytes, message.bytes.size());
  bytes += head;
  bytes += message.bytes;
}

void MessageReader::Add(std::string_view bytes) {
  bytes_.erase(0, std::exchange(taken_, 0));
  if (bytes_.size() > 2 * kMaxMessageBytes) Fail("the peer sends data that nobody asked for");
  bytes_ += bytes;
}

std::optional<Message> MessageReader::Next() {
  std::string_view rest = std::string_view(bytes_).substr(taken_);
  if (rest.size() < 2 * kSizeBytes) return std::nullopt;
  const size_t head_size = ReadSize(rest);
  const size_t data_size = ReadSize(rest.substr(kSizeBytes));
  CheckSize(head_size + data_size);
  rest.remove_prefix(2 * kSizeBytes);
  if (rest.size() < head_size + data_size) return std::nullopt;

  taken_ += 2 * kSizeBytes + head_size + data_size;
  Json head = ParseJsonObject(rest.substr(0, head_size));
  return Message{head.at("type").get<std::string>(), std::move(head.at("fields")),
                 std::string(rest.substr(head_size, data_size))};
}

}  // namespace proctor
