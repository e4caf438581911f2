#include "relay/reply.h"

#include "common/base/clock.h"
#include "common/model/reply_text.h"
#include "common/text/text.h"
#include "relay/refusal.h"

namespace proctor {
namespace {

constexpr size_t kMaxStreamBytes = size_t{256} << 20;
constexpr size_t kShownErrorBytes = 500;
constexpr size_t kMaxTails = 1000;
// A stream's head waits for its first event, so that a failure can still get a status, which clients try again on.
constexpr double kHoldSec = 5;
constexpr size_t kMaxHeldBytes = 64 << 10;

bool IsDelay(const std::string& text) {
  return text.size() < 8 && text.find_first_not_of("0123456789.") == std::string::npos;
}

// As opposed to an event that opens a stream or keeps it alive.
bool HasOutput(const Doc& event) {
  const std::string& type = TextAt(event, "type");
  const Doc& delta = At(event, "choices/0/delta");
  const auto has = [&](const char* key) { return !At(delta, key).empty() && At(delta, key) != ""; };
  return type.starts_with("content_block_") || type.ends_with(".delta") || type.starts_with("response.output_item.") ||
         !ListAt(event, "candidates/0/content/parts").empty() ||
         std::ranges::any_of(std::array{"content", "reasoning", "reasoning_content", "tool_calls"}, has);
}

}  // namespace

ReplyForwarder::ReplyForwarder(const Route& route, std::string_view request, HttpSocket& caller, const Key& key,
                               std::function<bool()> trial_is_over)
    : route_(route),
      request_(request),
      caller_(caller),
      key_(key),
      trial_is_over_(std::move(trial_is_over)),
      splitter_([this](std::string_view data) { ReadEvent(data); }),
      meter_(route.api, /*stream=*/false),
      reader_(route.api) {}

// No header passes as it came: they name the account, and could hold anything.
void ReplyForwarder::Head(int status, const HttpHeaders& headers) {
  reply_ = {status, {{"content-type", "application/json"}}};
  for (const auto& [name, value] : headers) {
    if (name.starts_with("retry-after") && IsDelay(value)) reply_.headers[name] = value;
    streaming_ = streaming_ || (status == 200 && name == "content-type" && value.starts_with("text/event-stream"));
  }
  if (!streaming_) return;
  meter_ = UsageMeter(route_.api, /*stream=*/true);
  hold_until_ = Now() + kHoldSec;
}

void ReplyForwarder::Data(std::string_view bytes) {
  streamed_bytes_ += bytes.size();
  if (streamed_bytes_ > (streaming_ ? kMaxStreamBytes : kMaxReplyBytes)) {
    failure_ = {413, "the reply is too long"};  // A request can ask for that much, as with log probabilities.
    Fail("{}", failure_->message);
  }
  reply_.body += streaming_ ? splitter_.Feed(bytes) : std::string(bytes);
  if (streaming_) PassOn();
}

void ReplyForwarder::Idle() {
  const bool left = caller_.PeerHungUp();
  abandoned_ = left || trial_is_over_();
  if (abandoned_) Fail("{}", left ? "the caller left" : "the trial ended");
}

void ReplyForwarder::ReadEvent(std::string_view data) {
  const std::string text = key_.Redact(std::string(data));
  const Doc event = ParseReply(text);
  WatchForKey(event, "");
  meter_.Read(event);
  reader_.Read(event);
  if (HasOutput(event)) last_output_ = Now();
  saw_done_ = saw_done_ || TrimRight(text).ends_with("[DONE]");
  if (!failure_) {
    failure_ = ReadFailure(200, event, text, request_);
    if (failure_ && (events_ != 0 || last_output_)) failure_->unbilled = false;
  }
  ++events_;
}

// Sent in pieces, a key cannot be replaced. Its last piece can still be held back. Text, reasoning and arguments each
// come under one name from event to event.
void ReplyForwarder::WatchForKey(const Doc& value, const std::string& name) {
  if (value.is_object()) {
    for (const auto& [key, member] : value.get_ref<const Doc::object_t&>()) WatchForKey(member, key);
  }
  for (const Doc& item : ListAt(value, "")) WatchForKey(item, name);
  if (value.is_string() &&
      key_.Completes(tails_[tails_.size() < kMaxTails ? name.substr(0, 64) : ""], TextAt(value, ""))) {
    Fail("the provider streamed the key");
  }
}

// An event that blames the request goes on as it is, because clients know it, and shorten their history.
void ReplyForwarder::PassOn() try {
  if (!head_is_sent_) {
    if (failure_ && failure_->status != 400) return reply_.body.clear();
    if (events_ == 0 && Now() < hold_until_ && reply_.body.size() < kMaxHeldBytes) return;
    head_is_sent_ = true;
    caller_.BeginStream("text/event-stream");
  }
  if (!reply_.body.empty()) caller_.SendChunk(key_.Redact(std::exchange(reply_.body, "")));
} catch (const ConnectionLost&) {
  abandoned_ = true;
  if (last_output_) last_output_ = Now();  // Time in which the caller did not read is not the provider's.
  throw;
}

void ReplyForwarder::Finish(const Delivery& delivery, const Demand& demand) {
  if (!delivery.error.empty() && !abandoned_ && !failure_) {
    failure_ = {502, (status() == 0 ? "no reply: " : "the reply was cut: ") + delivery.error, delivery.unreachable};
  }
  try {
    if (delivery.error.empty()) {
      streaming_ ? EndStream() : EndWhole();
    } else if (failure_ && !head_is_sent_) {  // Otherwise the connection closes without its last chunk, as ours did.
      SendFailure();
    } else if (!head_is_sent_) {
      caller_.Send(Refusal(502, "upstream", "no reply: " + delivery.error).Reply());
    }
  } catch (const ConnectionLost&) {
    abandoned_ = true;
  } catch (const std::exception& error) {
    failure_ = {502, error.what()};
  }
  usage_ = meter_.Result(/*ended_cleanly=*/delivery.error.empty());
  if (usage_ && demand.caches_for_an_hour && !meter_.splits_cache_writes())
    usage_->cache_write_1h += std::exchange(usage_->cache_write, 0);
  // Many clients hang up as soon as the model has stopped.
  error_ = failure_ ? failure_->message : turn().HasStopped() ? "" : delivery.error;
  error_ = Printable(key_.Redact(error_), kShownErrorBytes);
}

void ReplyForwarder::EndStream() {
  reply_.body += splitter_.Finish();
  if (events_ == 0 && !head_is_sent_) return EndWhole();  // It was a stream only by its label.
  PassOn();
  if (!head_is_sent_) return SendFailure();
  if (!failure_ && !route_.streams) {
    failure_ = {502, "the provider answered with a stream that was not asked for"};
  } else if (!failure_ && !turn().HasStopped() && !(saw_done_ && last_output_)) {
    failure_ = {502, "the stream ended before the model had stopped"};
  } else {
    caller_.SendChunk("");
  }
}

void ReplyForwarder::EndWhole() {
  reply_.body = key_.Redact(std::move(reply_.body));
  const Doc body = ParseReply(reply_.body);
  if (!streaming_) {
    meter_.Read(body);
    reader_.Read(body);
  }
  failure_ = ReadFailure(status(), body, reply_.body, request_);
  if (failure_ && turn().HasContent()) failure_->unbilled = false;
  if (!failure_ && (body.is_null() || !(route_.counts || turn().HasStopped() || turn().HasContent()))) {
    // A stream under another label may spell the key in pieces.
    const bool quotable = !TrimRight(reply_.body).empty() && reply_.body.find("data:") == std::string::npos;
    failure_ = {502, fmt::format("the provider answered 200 with {}{}", body.is_null() ? "no JSON" : "no answer",
                                 quotable ? ": " + reply_.body.substr(0, kShownErrorBytes) : "")};
  }
  if (failure_ && (status() < 400 || failure_->status == 401)) return SendFailure();
  if (failure_ && failure_->unusable) reply_.headers["x-should-retry"] = "false";
  caller_.Send(reply_);
}

// In the relay's own words, with a status that tells a client whether to try again.
void ReplyForwarder::SendFailure() {
  const Failure& failure = failure_.value();
  const int code = failure.status < 400 ? 400 : failure.status >= 500 || failure.status == 408 ? 502 : failure.status;
  HttpReply reply = Refusal(code, "upstream", Printable(key_.Redact(failure.message), kShownErrorBytes)).Reply();
  reply.headers.insert(reply_.headers.begin(), reply_.headers.end());
  caller_.Send(reply);
}

}  // namespace proctor
