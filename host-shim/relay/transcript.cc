#include "host-shim/relay/transcript.h"

#include "common/base/encoding.h"

namespace proctor {
namespace {

constexpr size_t kMaxComparedMessages = 10'000;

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

  Doc fresh = Doc::object();
  Doc repeated_fields = Doc::array();
  Doc results = Doc::array();
  std::vector<std::string> messages;
  std::map<std::string, std::string> fields;
  size_t repeated = 0;
  for (auto& [key, value] : request.get_ref<Doc::object_t&>()) {
    if (key == conversation && value.is_array()) {
      auto& list = value.get_ref<Doc::array_t&>();
      for (size_t i = 0; i < std::min(list.size(), kMaxComparedMessages); ++i)
        messages.push_back(Sha256Hex(DumpDoc(list[i])));
      const auto first_new = std::ranges::mismatch(messages, last_messages_).in1 - messages.begin();
      list.erase(list.begin(), list.begin() + first_new);
      repeated = static_cast<size_t>(first_new);
      for (const Doc& message : list) AddToolResults(message, results);
    } else if ((fields[key] = Sha256Hex(DumpDoc(value))) == last_fields_[key]) {
      repeated_fields.push_back(key);
      continue;
    }
    fresh[key] = std::move(value);
  }
  const Doc repeats = {{"call", last_call_}, {"messages", repeated}, {"fields", repeated_fields}};
  const Doc said = ToDoc(reply);
  std::string entry = fmt::format(R"({{"request":{},"repeats":{},"tool_results":{},"reply":{}}})", DumpDoc(fresh),
                                  last_call_ != 0 ? DumpDoc(repeats) : "null", DumpDoc(results), DumpDoc(said));
  bytes_ += entry.size() + Overhead(fresh) + Overhead(results) + Overhead(said);
  last_call_ = call;
  last_messages_ = std::move(messages);
  last_fields_ = std::move(fields);
  return bytes_ > kMaxTranscriptBytes ? kTruncated : entry;
}

}  // namespace proctor
