#include "host-shim/relay/reply.h"

#include "common/base/text.h"
#include "host-shim/relay/refusal.h"

namespace proctor {
namespace {

constexpr size_t kMaxStreamBytes = size_t{256} << 20;
constexpr size_t kShownErrorBytes = 500;
constexpr size_t kMaxTails = 1000;

bool IsDelay(const std::string& text) {
  return text.size() < 8 && text.find_first_not_of("0123456789.") == std::string::npos;
}

// Gemini says it with a 400.
bool RefusesKey(int status, const Doc& body) {
  const auto says_so = [](const Doc& detail) { return TextAt(detail, "reason") == "API_KEY_INVALID"; };
  return status == 401 || std::ranges::any_of(ListAt(body, "error/details"), says_so);
}

}  // namespace

ReplyCarrier::ReplyCarrier(Api api, HttpSocket& caller, const Key& key, std::function<bool()> trial_is_over)
    : api_(api),
      caller_(caller),
      key_(key),
      trial_is_over_(std::move(trial_is_over)),
      splitter_([this](std::string_view data) { ReadEvent(data); }),
      meter_(api, /*stream=*/false),
      reader_(api) {}

// No header passes as it came: they name the account, and could hold anything.
void ReplyCarrier::Head(int status, const HttpHeaders& headers) {
  reply_ = {status, {{"content-type", "application/json"}}};
  for (const auto& [name, value] : headers) {
    if (name.starts_with("retry-after") && IsDelay(value)) reply_.headers[name] = value;
    streaming_ = streaming_ || (status == 200 && name == "content-type" && value.starts_with("text/event-stream"));
  }
  if (!streaming_) return;
  meter_ = UsageMeter(api_, /*stream=*/true);
  caller_.BeginStream("text/event-stream");
}

void ReplyCarrier::Data(std::string_view bytes) {
  streamed_bytes_ += bytes.size();
  if (streamed_bytes_ > (streaming_ ? kMaxStreamBytes : kMaxReplyBytes)) Fail("the reply is too long");
  if (streaming_) return SendLines(splitter_.Feed(bytes));
  reply_.body += bytes;
}

void ReplyCarrier::Idle() {
  if (caller_.PeerHungUp()) Fail("the caller left");
  if (trial_is_over_()) Fail("the trial ended");
}

void ReplyCarrier::ReadEvent(std::string_view data) {
  const Doc event = TryParseDoc(key_.Redact(std::string(data)));
  WatchForKey(event, "");
  meter_.Read(event);
  reader_.Read(event);
}

// Sent in pieces, a key cannot be replaced. Its last piece can still be held back. Text, reasoning and arguments each
// come under one name from event to event.
void ReplyCarrier::WatchForKey(const Doc& value, const std::string& name) {
  if (value.is_object()) {
    for (const auto& [key, member] : value.get_ref<const Doc::object_t&>()) WatchForKey(member, key);
  }
  for (const Doc& item : ListAt(value, "")) WatchForKey(item, name);
  if (value.is_string() &&
      key_.Completes(tails_[tails_.size() < kMaxTails ? name.substr(0, 64) : ""], TextAt(value, ""))) {
    Fail("the provider streamed the key");
  }
}

void ReplyCarrier::SendLines(std::string lines) {
  if (!lines.empty()) caller_.SendChunk(key_.Redact(std::move(lines)));
}

void ReplyCarrier::Finish(const Delivery& delivery) {
  error_ = delivery.error;
  try {
    if (!streaming_) {
      SendWhole(delivery);
    } else if (error_.empty()) {  // Otherwise the connection closes without its last chunk, as ours did.
      SendLines(splitter_.Finish());
      caller_.SendChunk("");
    }
  } catch (const std::exception& error) {
    if (error_.empty()) error_ = error.what();
  }
  usage_ = meter_.Result(/*ended_cleanly=*/delivery.error.empty());
  error_ = Printable(key_.Redact(error_), kShownErrorBytes);
}

void ReplyCarrier::SendWhole(const Delivery& delivery) {
  if (!delivery.error.empty()) return caller_.Send(Refusal(502, "upstream", "no reply: " + delivery.error).Reply());
  reply_.body = key_.Redact(std::move(reply_.body));
  const Doc body = TryParseDoc(reply_.body);
  meter_.Read(body);
  reader_.Read(body);
  key_refused_ = RefusesKey(reply_.status, body);
  if (key_refused_) {  // Its own words tend to quote a part of the key.
    error_ = "the provider refused the key";
    return caller_.Send(Refusal(401, "upstream", error_).Reply());
  }
  if (reply_.status >= 300 && reply_.status < 400) {
    error_ = "the provider redirected the call, and redirects are not followed";
    return caller_.Send(Refusal(400, "upstream", error_).Reply());
  }
  if (reply_.status >= 400) {
    const std::string& message = TextAt(body, "error/message");
    error_ = fmt::format("the provider answered {}: {}", reply_.status, message.empty() ? reply_.body : message);
  }
  caller_.Send(reply_);
}

}  // namespace proctor
