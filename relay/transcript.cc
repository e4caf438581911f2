#include "relay/transcript.h"

#include "common/text/encoding.h"

namespace proctor {
namespace {

constexpr size_t kMaxComparedMessages = 10'000;
// An agent's chores and subagents come between the calls of its conversation.
constexpr size_t kMaxComparedRequests = 8;

// What its values cost beyond their text, in the controller's memory and as indented lines of evidence.
size_t Overhead(const Doc& doc, size_t depth = 0) {
  size_t bytes = 64 + 2 * depth;
  if (!doc.is_structured()) return bytes;
  for (const Doc& item : doc) bytes += Overhead(item, depth + 1);
  return bytes;
}

void AddToolResults(const Doc& message, Doc& results) {
  const auto add = [&](const Doc& holder, const char* id, const char* content) {
    results.push_back({{"id", At(holder, id)}, {"content", At(holder, content)}});
  };
  if (TextAt(message, "role") == "tool") add(message, "tool_call_id", "content");
  if (TextAt(message, "type").ends_with("_call_output")) add(message, "call_id", "output");
  for (const Doc& block : ListAt(message, "content")) {
    if (TextAt(block, "type") == "tool_result") add(block, "tool_use_id", "content");
  }
  for (const Doc& part : ListAt(message, "parts")) {
    if (part.contains("functionResponse")) add(At(part, "functionResponse"), "id", "response");
  }
}

}  // namespace

std::string Transcript::Add(int64_t call, Api api, Doc request, const Turn& reply) {
  constexpr const char* kTruncated = R"({"truncated":true})";
  const std::string conversation = api == Api::kGemini ? "contents" : api == Api::kResponses ? "input" : "messages";
  const std::lock_guard lock(mutex_);
  if (bytes_ > kMaxTranscriptBytes) return kTruncated;

  Request now{call};
  for (const Doc& message : ListAt(request, conversation)) {
    if (now.messages.size() < kMaxComparedMessages) now.messages.push_back(Sha256Hex(DumpDoc(message)));
  }
  const auto shared_with = [&](const Request& other) {
    return std::ranges::mismatch(now.messages, other.messages).in1 - now.messages.begin();
  };
  Request& earlier = *std::ranges::max_element(recent_, {}, shared_with);
  const std::ptrdiff_t repeated = shared_with(earlier);

  Doc fresh = Doc::object();
  Doc repeated_fields = Doc::array();
  Doc results = Doc::array();
  for (auto& [key, value] : request.get_ref<Doc::object_t&>()) {
    if (key == conversation && value.is_array()) {
      auto& list = value.get_ref<Doc::array_t&>();
      list.erase(list.begin(), list.begin() + repeated);
      for (const Doc& message : list) AddToolResults(message, results);
    } else if ((now.fields[key] = Sha256Hex(DumpDoc(value))) == earlier.fields[key]) {
      repeated_fields.push_back(key);
      continue;
    }
    fresh[key] = std::move(value);
  }
  const Doc repeats = {{"call", earlier.call}, {"messages", repeated}, {"fields", repeated_fields}};
  const Doc said = ToDoc(reply);
  std::string entry = fmt::format(R"({{"request":{},"repeats":{},"tool_results":{},"reply":{}}})", DumpDoc(fresh),
                                  earlier.call != 0 ? DumpDoc(repeats) : "null", DumpDoc(results), DumpDoc(said));
  bytes_ += entry.size() + Overhead(fresh) + Overhead(results) + Overhead(said);
  recent_.push_front(std::move(now));
  if (recent_.size() > kMaxComparedRequests) recent_.pop_back();
  return bytes_ > kMaxTranscriptBytes ? kTruncated : entry;
}

}  // namespace proctor
