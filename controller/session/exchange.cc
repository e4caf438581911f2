#include "controller/session/exchange.h"

#include <algorithm>

#include "common/config/json_node.h"
#include "common/text/text.h"
#include "controller/session/guest_reports.h"

namespace proctor::session {
namespace {

constexpr JsonLimits kLineLimits{.depth = 12, .members = 4096, .values = 65'536};
constexpr size_t kMaxBatchBytes = kMaxMessageBytes - 1024;  // The rest is for the message around it.
constexpr size_t kMaxPendingBytes = size_t{16} << 20;
constexpr size_t kSpareResets = 16;
constexpr size_t kMaxIdBytes = 128;
constexpr size_t kMaxErrorBytes = 1000;

RequestError Cancelled() { return {kCancelledCode, "an earlier request of its batch failed"}; }

Json ParseLine(std::string_view line) try {
  if (line.find('\0') != std::string_view::npos) Fail("it has a NUL");  // The parser would take that for its end.
  return ParseJsonObject(line, kLineLimits);
} catch (const std::exception& error) {
  const std::string_view said = error.what();
  const size_t cause = said.starts_with("[json.") ? said.find(' ') + 1 : 0;
  throw RequestError(kInvalidCode, fmt::format("the line is malformed: {}", said.substr(cause)));
}

bool IsShortString(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().size() <= kMaxIdBytes;
}

Json Member(const Json& request, const char* key) { return request.is_object() ? request.value(key, Json()) : Json(); }

// Null if it has none, or none that we would repeat.
Json IdOf(const Json& request) {
  const Json id = Member(request, "id");
  return id.is_number_integer() || IsShortString(id) ? id : Json();
}

// Of a line that cannot be parsed, so that its sender need not wait for ever.
Json LeadingId(std::string_view line) {
  const std::string_view start = line.substr(0, 2 * kMaxIdBytes);
  return IdOf(Json::parse(std::string(start.substr(0, start.find(','))) + "}", nullptr, /*allow_exceptions=*/false));
}

void CheckId(const Json& request) {
  if (IdOf(request).is_null() && !Member(request, "id").is_null())
    Reject("'id' must be a whole number, or a string of at most {} bytes", kMaxIdBytes);
}

// What `work` refused, if anything.
template <typename Work>
std::optional<RequestError> RefusalOf(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const RequestError& error) {
    return error;
  } catch (const InputError& error) {
    return RequestError(kInvalidCode, CauseOf(error));
  }
}

}  // namespace

void Exchange::Adopt(const std::string& sandbox, double hold_sec) {
  objects_.Note({.op = "sandbox.create", .arguments = {{"sandbox", sandbox}}, .hold_sec = hold_sec}, {});
}

void Exchange::Accept(std::string_view line) {
  if (line.size() > kMaxLineBytes)
    return Refuse(LeadingId(line), {kLimitCode, fmt::format("a line has at most {} bytes", kMaxLineBytes)});
  if (StripBom(line).find_first_not_of(" \t\r") == std::string_view::npos) return;
  Json parsed;
  if (const auto refusal = RefusalOf([&] { parsed = ParseLine(line); })) return Refuse(LeadingId(line), *refusal);
  const Json op = Member(parsed, "op");
  if (op.is_string() && StreamTable::IsStreamOp(op)) return AcceptStreamLine(parsed);
  if (!parsed.contains("batch")) return AcceptBatch(Json::array({std::move(parsed)}), std::nullopt);
  const Json& batch = parsed["batch"];
  const RequestError malformed(kInvalidCode, "a batch has the one key 'batch', with a list of requests");
  if (!batch.is_array() || batch.empty()) return Refuse(IdOf(parsed), malformed);
  AcceptBatch(batch, parsed.size() == 1 ? std::nullopt : std::optional(malformed));
}

void Exchange::AcceptStreamLine(const Json& line) {
  const auto refusal = RefusalOf([&] {
    CheckId(line);
    const Node node = ToNode(line, "the request");
    streams_.Obey(node.Get("op").OneOf(PublicOps()), node);
  });
  const Json stream = Member(line, "stream");
  refusal ? Refuse(IdOf(line), *refusal, IsShortString(stream) ? stream : Json()) : Answer(IdOf(line), Json::object());
}

std::optional<RequestError> Exchange::CheckRoom(const Json& requests) const {
  size_t count = requests.size() + trees_.size();
  size_t bytes = 0;
  for (const auto& item : batches_) {
    count += item.second.size();
    for (const Pending& pending : item.second) bytes += pending.bytes;
  }
  // Requests that wait for ever must not keep out the one that ends them.
  const bool is_reset = requests.size() == 1 && Member(requests[0], "op") == "reset";
  if (is_reset ? count <= kMaxPendingRequests + kSpareResets
               : requests.size() <= kMaxBatchRequests && count <= kMaxPendingRequests && bytes < kMaxPendingBytes) {
    return std::nullopt;
  }
  return RequestError(kLimitCode, fmt::format("a batch has at most {} requests, and {} or {} MiB may be under way",
                                              kMaxBatchRequests, kMaxPendingRequests, kMaxPendingBytes >> 20));
}

void Exchange::AcceptBatch(const Json& requests, std::optional<RequestError> refusal) {
  if (!refusal) refusal = CheckRoom(requests);
  if (refusal) {
    for (const Json& request : requests) Refuse(IdOf(request), *refusal);
    return;
  }
  ++batches_sent_;
  Batch batch;
  Json sent = Json::array();
  size_t room = kMaxBatchBytes;
  for (const Json& request : requests) {
    const bool failed = !batch.empty() && batch.back().refusal;
    Pending& pending = batch.emplace_back(Pending{IdOf(request)});
    if (failed) {
      pending.refusal = Cancelled();
    } else if (std::optional<Json> arguments = Prepare(request, room, pending)) {
      sent.push_back(std::move(*arguments));
      room -= pending.bytes;
    }
  }
  if (sent.empty()) return RefuseRest(batch, /*failed=*/false);
  guest_.Post({"requests", {{"batch", std::move(sent)}}});
  batches_[batches_sent_] = std::move(batch);
}

// Returns what to send, unless it is refused.
std::optional<Json> Exchange::Prepare(const Json& request, size_t room, Pending& pending) {
  Json sent;
  pending.refusal = RefusalOf([&] {
    CheckId(request);
    pending.request = TranslateRequest(request, policies_);
    sent = std::exchange(pending.request.arguments, Json::object());
    sent["id"] = batches_sent_;
    for (const auto& [place, kind] : pending.request.streams) {
      const auto stream = streams_.Open(sent[place], kind, pending.request.stream_options);
      pending.streams.push_back(stream);
      sent[place] = stream->guest_name();
    }
    const size_t bytes = DumpJson(sent).size() + 1;
    if (bytes > room) throw RequestError(kLimitCode, "with its policies written out, the batch is too large");
    pending.bytes = bytes;
  });
  if (pending.refusal) {
    streams_.Remove(pending.streams);
    return std::nullopt;
  }
  // All that is needed of it later.
  for (const char* key : {"sandbox", "exec", "port"}) {
    if (sent.contains(key)) pending.request.arguments[key] = sent[key];
  }
  return sent;
}

void Exchange::Hear(const Message& message) try {
  message.type == "result" || message.type == "error" ? HearAnswer(message) : objects_.Hear(message);
} catch (const std::exception& error) {
  Fail("the guest sent a malformed '{}': {}", Printable(message.type, 40), Printable(error.what(), 300));
}

void Exchange::HearAnswer(const Message& answer) {
  const auto found = batches_.find(answer.fields.at("id"));
  if (found == batches_.end()) Fail("nothing was asked");
  Batch& batch = found->second;
  const Pending& first = batch.front();
  const bool failed = answer.type == "error";
  if (failed) {
    Refuse(first.id, CheckError(answer.fields));
    streams_.Remove(first.streams);
  } else {
    Succeed(first, answer.fields.at("result"));
  }
  batch.pop_front();
  if (!batch.empty() && batch.front().refusal) RefuseRest(batch, failed);
  if (batch.empty()) batches_.erase(found);
}

void Exchange::Succeed(const Pending& pending, const Json& result) {
  const std::string& op = pending.request.op;
  const Json checked = op == "hello" ? description_ : CheckResult(op, result);
  objects_.Note(pending.request, pending.streams);
  if (op == "volume.put") streams_.Abandon(pending.streams);
  if (op == "reset") {
    CancelTrees("the session was reset");
    std::vector<StreamRef> kept;
    for (const auto& item : batches_) {
      for (const Pending& later : item.second) kept.insert(kept.end(), later.streams.begin(), later.streams.end());
    }
    streams_.RemoveAllBut(kept);
  }
  if (op != "volume.get") return Answer(pending.id, checked);
  if (const auto tree = pending.streams.at(0).lock(); tree && !tree->guest_has_ended()) Fail("its tree has not ended");
  trees_.push_back({pending.id, pending.streams[0]});
  Move();
}

void Exchange::RefuseRest(Batch& batch, bool failed) {
  for (; !batch.empty(); batch.pop_front())
    Refuse(batch.front().id, failed ? Cancelled() : batch.front().refusal.value());
}

void Exchange::Move() {
  streams_.Move();
  objects_.PrintExits();
  for (auto tree = trees_.begin(); tree != trees_.end();) {
    const bool printed = tree->stream.expired();
    if (printed) Answer(tree->id, Json::object());
    tree = printed ? trees_.erase(tree) : std::next(tree);
  }
}

// Not while an answer is on its way, so that the two cannot cross.
void Exchange::EndLapsedHolds() {
  for (const std::string& sandbox : objects_.LapsedHolds()) {
    const auto answers = [&](const auto& item) {
      const GuestRequest& next = item.second.front().request;
      return next.op == "reset" ||
             ((next.op == "sandbox.resume" || next.op == "sandbox.destroy") && next.arguments["sandbox"] == sandbox);
    };
    if (std::ranges::none_of(batches_, answers)) objects_.Halt(sandbox);
  }
}

void Exchange::CancelTrees(const std::string& why) {
  for (const Tree& tree : std::exchange(trees_, {})) Refuse(tree.id, {kCancelledCode, why});
}

void Exchange::CancelAll(const std::string& why) {
  CancelTrees(why);
  for (const auto& item : std::exchange(batches_, {})) {
    for (const Pending& pending : item.second) Refuse(pending.id, {kCancelledCode, why});
  }
}

void Exchange::Answer(const Json& id, const Json& result) {
  if (!id.is_null()) client_.Print({{"id", id}, {"result", result}});
}

void Exchange::Refuse(const Json& id, const RequestError& error, const Json& stream) {
  Json line = {{"id", id}, {"error", {{"code", error.code}, {"message", Printable(error.what(), kMaxErrorBytes)}}}};
  if (!stream.is_null()) line["stream"] = stream;
  client_.Print(line);
}

}  // namespace proctor::session
