#include "runner/agent/model_message.h"

#include <cctype>

#include "common/model/reply_text.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxEchoedBytes = size_t{256} << 10;
constexpr size_t kMaxToolNameBytes = 64;
constexpr JsonLimits kArgumentLimits = {.depth = 16, .members = 64, .values = 1000};
constexpr const char* kNothingSaid = "(no answer)";  // No API takes an empty message, and some need roles to alternate.

bool IsIdentifier(const std::string& text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
}

bool IsBlank(const std::string& text) { return TrimRight(text).empty(); }
bool IsMute(const Turn& turn) { return IsBlank(turn.text) && turn.tool_calls.empty(); }

std::string Shortened(const std::string& text) {
  return text.size() <= kMaxEchoedBytes ? text : text.substr(0, kMaxEchoedBytes) + "\n[the rest is left out]";
}

std::string EchoedArguments(const std::string& text) try {
  if (text.size() > kMaxEchoedBytes) return DumpDoc({{"left_out", fmt::format("{} bytes", text.size())}});
  CheckJsonLimits(text, kArgumentLimits);
  if (TryParseDoc(text).is_object()) return text;
  const Doc repaired = ParseReply(text);
  return repaired.is_object() ? DumpDoc(repaired) : "{}";
} catch (const std::runtime_error&) {
  return "{}";
}

// A compatible server may add fields of its own, which the relay would refuse.
Doc OnlyStrings(const Doc& object, std::initializer_list<const char*> keys) {
  Doc kept = Doc::object();
  for (const char* key : keys) {
    if (At(object, key).is_string()) kept[key] = At(object, key);
  }
  return kept;
}

// Reasoning goes back under whichever name it came, and so does the signature without which Gemini rejects a tool
// call's result.
Doc ChatMessage(const Doc& said, const Turn& turn) {
  Doc message = {{"role", "assistant"}, {"content", nullptr}};
  if (!IsBlank(turn.text)) message["content"] = Shortened(turn.text);
  if (IsMute(turn)) message["content"] = kNothingSaid;
  message.update(OnlyStrings(said, {"reasoning_content", "reasoning"}));
  if (!ListAt(said, "reasoning_details").empty()) message["reasoning_details"] = At(said, "reasoning_details");
  const Doc::array_t& originals = ListAt(said, "tool_calls");
  for (size_t i = 0; i < turn.tool_calls.size(); ++i) {
    const ToolCall& call = turn.tool_calls[i];
    const Doc function = {{"name", call.name}, {"arguments", call.arguments}};
    Doc& item = message["tool_calls"].emplace_back(Doc{{"id", call.id}, {"type", "function"}, {"function", function}});
    if (i >= originals.size()) continue;
    const Doc& signature = At(originals[i], "extra_content/google/thought_signature");
    if (signature.is_string()) item["extra_content"]["google"]["thought_signature"] = signature;
  }
  return message;
}

Doc AnthropicMessage(const Doc& reply, const Turn& turn) {
  Doc blocks = Doc::array();
  size_t calls = 0;
  for (const Doc& block : ListAt(reply, "content")) {
    const std::string& type = TextAt(block, "type");
    if (type == "tool_use") {
      const ToolCall& call = turn.tool_calls.at(calls++);
      blocks.push_back({{"type", type}, {"id", call.id}, {"name", call.name}, {"input", ParseDoc(call.arguments)}});
    } else if (type == "redacted_thinking" || (type == "thinking" && !TextAt(block, "signature").empty())) {
      blocks.push_back(OnlyStrings(block, {"type", "thinking", "signature", "data"}));
    } else if (!IsBlank(TextAt(block, "text"))) {
      blocks.push_back({{"type", "text"}, {"text", Shortened(TextAt(block, "text"))}});
    }
  }
  // A message must not end in thinking.
  if (blocks.empty() || TextAt(blocks.back(), "type").ends_with("thinking"))
    blocks.push_back({{"type", "text"}, {"text", kNothingSaid}});
  return {{"role", "assistant"}, {"content", blocks}};
}

Doc GeminiMessage(const Doc& reply, const Turn& turn) {
  Doc parts = Doc::array();
  size_t calls = 0;
  for (const Doc& said : ListAt(reply, "candidates/0/content/parts")) {
    Doc part = OnlyStrings(said, {"thoughtSignature"});
    if (At(said, "functionCall").is_object()) {
      const ToolCall& call = turn.tool_calls.at(calls++);
      part["functionCall"] = {{"name", call.name}, {"args", ParseDoc(call.arguments)}};
      if (!call.id.empty()) part["functionCall"]["id"] = call.id;
    } else if (!IsBlank(TextAt(said, "text")) || !part.empty()) {
      part["text"] = Shortened(TextAt(said, "text"));
      if (At(said, "thought") == true) part["thought"] = true;
    }
    if (!part.empty()) parts.push_back(std::move(part));
  }
  if (IsMute(turn)) parts.push_back({{"text", kNothingSaid}});
  return {{"role", "model"}, {"parts", parts}};
}

// Null if the item has no text.
Doc ResponsesMessage(const Doc& said) {
  std::string text;
  for (const Doc& part : ListAt(said, "content")) text += TextAt(part, "text") + TextAt(part, "refusal");
  if (IsBlank(text)) return nullptr;
  Doc item = OnlyStrings(said, {"type", "id", "status", "phase"});
  const Doc part = {{"type", "output_text"}, {"text", Shortened(text)}, {"annotations", Doc::array()}};
  item.update({{"role", "assistant"}, {"content", Doc::array({part})}});
  return item;
}

// Null if it only refers to reasoning at the provider's, where nothing is stored.
Doc ResponsesReasoning(const Doc& said) {
  if (TextAt(said, "encrypted_content").empty() && ListAt(said, "content").empty()) return nullptr;
  Doc item = OnlyStrings(said, {"type", "id", "encrypted_content"});
  item["summary"] = Doc::array();
  for (const char* list : {"summary", "content"}) {
    for (const Doc& part : ListAt(said, list)) item[list].push_back(OnlyStrings(part, {"type", "text"}));
  }
  return item;
}

}  // namespace

ToolCall ModelMessages::Repair(const ToolCall& call) {
  const bool well_named = IsIdentifier(call.name) && call.name.size() <= kMaxToolNameBytes;
  ToolCall repaired{call.id, well_named ? call.name : "invalid_name", EchoedArguments(call.arguments)};
  if (api_ == Api::kGemini && call.id.empty()) return repaired;
  // Other servers put punctuation, or a whole signature, in their ids, and want it back.
  if (api_ == Api::kMessages && !IsIdentifier(call.id)) repaired.id.clear();
  for (size_t number = call_ids_.size(); repaired.id.empty() || !call_ids_.insert(repaired.id).second; ++number)
    repaired.id = fmt::format("call{:05}", number);  // Mistral takes only nine letters and digits.
  return repaired;
}

std::vector<Doc> ModelMessages::Write(const Doc& reply, const Turn& turn) {
  if (api_ == Api::kResponses) return ResponsesItems(reply, turn);
  std::vector<Doc> items;
  items.push_back(api_ == Api::kChat       ? ChatMessage(At(reply, "choices/0/message"), turn)
                  : api_ == Api::kMessages ? AnthropicMessage(reply, turn)
                                           : GeminiMessage(reply, turn));
  return items;
}

std::vector<Doc> ModelMessages::ResponsesItems(const Doc& reply, const Turn& turn) {
  std::vector<Doc> items;
  size_t calls = 0;
  for (const Doc& said : ListAt(reply, "output")) {
    const std::string& type = TextAt(said, "type");
    Doc item = type == "message" ? ResponsesMessage(said) : type == "reasoning" ? ResponsesReasoning(said) : Doc();
    if (type.ends_with("_call")) {
      const ToolCall& call = turn.tool_calls.at(calls++);
      item = type == "function_call" ? OnlyStrings(said, {"id"}) : Doc::object();
      item.update(
          {{"type", "function_call"}, {"call_id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
    }
    if (item.is_null()) continue;
    if (!item_ids_.insert(TextAt(item, "id")).second) item.erase("id");
    items.push_back(std::move(item));
  }
  // Reasoning is refused without the item that it led to.
  while (!items.empty() && TextAt(items.back(), "type") == "reasoning") items.pop_back();
  if (items.empty()) items.push_back({{"role", "assistant"}, {"content", kNothingSaid}});
  return items;
}

}  // namespace proctor
