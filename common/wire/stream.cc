#include "common/wire/stream.h"

#include <algorithm>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr size_t kMaxCreditBytes = size_t{1} << 40;

// The library would convert any number, whether or not it fits.
int64_t ReadByteCount(const Json& value) {
  if (!value.is_number_integer() || value.get<int64_t>() < 0) Fail("the peer sent a stream a malformed count");
  return value.get<int64_t>();
}

}  // namespace

bool Streams::Handle(const Message& message) {
  if (!message.type.starts_with("stream.")) return false;
  const auto found = open_.find(message.fields.at("stream").get_ref<const std::string&>());
  if (found != open_.end()) found->second->Handle(message);
  return true;
}

Stream::Stream(Streams& streams, std::string id, size_t window)
    : streams_(streams), id_(std::move(id)), window_(std::max(window, kWindowBytes)) {
  if (!streams_.open_.emplace(id_, this).second) Fail("a stream was opened twice");
}

void Stream::Handle(const Message& message) {
  if (message.type == "stream.credit") {
    const auto more = static_cast<size_t>(ReadByteCount(message.fields.at("bytes")));
    if (more > kMaxCreditBytes - credit_) Fail("the peer gave a stream too much credit");
    credit_ += more;
  } else if (message.type == "stream.data" && !ended()) {
    if (message.bytes.size() > granted_) Fail("the peer overran a stream's window");
    granted_ -= message.bytes.size();
    received_ += message.bytes;
  } else if (message.type == "stream.end" && !ended()) {
    total_ = ReadByteCount(message.fields.at("total"));
    tail_ = message.bytes.substr(0, kOutputTailBytes);
  } else {
    Fail("the peer used a stream out of turn");
  }
}

size_t Stream::Room() const { return streams_.outbox_.HasRoom() ? std::min(credit_, kChunkBytes) : 0; }

void Stream::Send(std::string_view& bytes) {
  for (size_t count = 0; (count = std::min(bytes.size(), Room())) > 0; bytes.remove_prefix(count)) {
    streams_.outbox_.Post({"stream.data", {{"stream", id_}}, std::string(bytes.substr(0, count))});
    credit_ -= count;
    sent_ += static_cast<int64_t>(count);
  }
}

void Stream::End(int64_t total, std::string_view tail) {
  streams_.outbox_.Post({"stream.end", {{"stream", id_}, {"total", total}}, std::string(tail)});
}

void Stream::Consume(size_t count) {
  received_.erase(0, count);
  consumed_ += count;
  // Not for every few bytes, but soon enough that the peer never stands still while we wait for it.
  if (ended() || consumed_ < (granted_ + received_.size() + consumed_) / 4) return;
  const size_t more = window_ - granted_ - received_.size();
  streams_.outbox_.Post({"stream.credit", {{"stream", id_}, {"bytes", more}}});
  granted_ += more;
  consumed_ = 0;
}

}  // namespace proctor
