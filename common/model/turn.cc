#include "common/model/turn.h"

#include <utility>

#include "common/text/text.h"

namespace proctor {
namespace {

// Servers differ in what they call it, and some send the same text under two names.
std::string ChatReasoning(const Doc& message) {
  for (const char* key : {"reasoning_content", "reasoning"}) {
    if (!TextAt(message, key).empty()) return TextAt(message, key);
  }
  std::string text;
  for (const Doc& detail : ListAt(message, "reasoning_details"))
    text += TextAt(detail, "text") + TextAt(detail, "summary");
  return text;
}

void AddParagraph(std::string& text, const std::string& paragraph) { text += (text.empty() ? "" : "\n\n") + paragraph; }

// Some compatible servers send a list of parts.
std::string ChatText(const Doc& message) {
  std::string text = TextAt(message, "content") + TextAt(message, "refusal");
  for (const Doc& part : ListAt(message, "content")) text += TextAt(part, "text") + TextAt(part, "refusal");
  return text;
}

// Some compatible servers send the value, and not its text.
std::string ArgumentText(const Doc& arguments) {
  return arguments.is_string() || arguments.is_null() ? TextAt(arguments, "") : DumpDoc(arguments);
}

}  // namespace

bool Turn::HasContent() const { return !TrimRight(text).empty() || !tool_calls.empty() || !reasoning.empty(); }

Ending EndingOf(const std::string& stop) {
  const auto is_one_of = [word = LowerCase(stop)](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) != 0;
  };
  if (is_one_of({"length", "model_length", "max_tokens", "incomplete", "pause_turn", "model_context_window_exceeded"}))
    return Ending::kCut;
  if (is_one_of({"malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"}))
    return Ending::kGarbled;
  const bool refused = is_one_of({"refusal", "content_filter", "safety", "image_safety", "recitation", "language",
                                  "blocklist", "prohibited_content", "spii", "model_armor", "jailbreak", "other"});
  return refused ? Ending::kRefused : Ending::kFinished;
}

Doc ToDoc(const Turn& turn) {
  Doc calls = Doc::array();
  for (const ToolCall& call : turn.tool_calls) {
    Doc& item = calls.emplace_back(Doc{{"id", call.id}, {"name", call.name}});
    if (!call.space.empty()) item["namespace"] = call.space;
    Doc parsed = call.free_form ? Doc() : TryParseDoc(call.arguments);
    if (parsed.is_null()) parsed = call.arguments;
    item[call.free_form ? "input" : "arguments"] = std::move(parsed);
  }
  Doc doc = {{"text", turn.text}, {"tool_calls", std::move(calls)}, {"stop", turn.stop}};
  if (!turn.reasoning.empty()) doc["reasoning"] = turn.reasoning;
  return doc;
}

void TurnReader::Read(const Doc& reply_or_event) {
  for (const char* path : {"model", "modelVersion", "message/model", "response/model"}) {
    if (!TextAt(reply_or_event, path).empty()) model_ = TextAt(reply_or_event, path);
  }
  switch (api_) {
    case Api::kChat:
      return ReadChat(At(reply_or_event, "choices/0"));
    case Api::kResponses:
      return ReadResponses(reply_or_event);
    case Api::kMessages:
      return ReadMessages(reply_or_event);
    case Api::kGemini:
      return ReadGemini(reply_or_event);
  }
}

ToolCall& TurnReader::CallAt(const Doc& index) {
  const size_t next = turn_.tool_calls.size();
  const size_t position =
      index.is_number_integer() ? positions_.try_emplace(index.get<int64_t>(), next).first->second : next;
  return position == next ? turn_.tool_calls.emplace_back() : turn_.tool_calls.at(position);
}

void TurnReader::ReadChat(const Doc& choice) {
  const bool whole = choice.contains("message");
  const Doc& message = At(choice, whole ? "message" : "delta");
  turn_.text += ChatText(message);
  turn_.reasoning += ChatReasoning(message);
  for (const Doc& piece : ListAt(message, "tool_calls")) {
    ToolCall& call = CallAt(whole ? Doc() : At(piece, "index"));
    if (call.id.empty()) call.id = TextAt(piece, "id");
    if (call.name.empty()) call.name = TextAt(piece, "function/name") + TextAt(piece, "custom/name");
    call.arguments += ArgumentText(At(piece, "function/arguments")) + TextAt(piece, "custom/input");
    call.free_form = call.free_form || At(piece, "custom").is_object();
  }
  if (const Doc& old_form = At(message, "function_call"); old_form.is_object() && !message.contains("tool_calls")) {
    ToolCall& call = CallAt(0);
    call.name += TextAt(old_form, "name");
    call.arguments += ArgumentText(At(old_form, "arguments"));
  }
  if (!TextAt(choice, "finish_reason").empty()) turn_.stop = TextAt(choice, "finish_reason");
}

void TurnReader::ReadResponses(const Doc& event) {
  const std::string& type = TextAt(event, "type");
  if (type == "response.output_text.delta") turn_.text += TextAt(event, "delta");
  if (type == "response.reasoning_summary_part.added") AddParagraph(turn_.reasoning, "");
  if (type == "response.reasoning_summary_text.delta" || type == "response.reasoning_text.delta") {
    turn_.reasoning += TextAt(event, "delta");
    reasoning_streams_ = true;
  }
  const std::string& item_type = TextAt(event, "item/type");
  if (type == "response.output_item.done" && item_type != "message" &&
      (item_type != "reasoning" || !reasoning_streams_)) {
    ReadResponsesItem(At(event, "item"));
  }
  const Doc& response = event.contains("response") ? At(event, "response") : event;
  if (!ListAt(response, "output").empty()) {  // The last event says it all again, though not always the reasoning.
    Turn streamed = std::exchange(turn_, {});
    for (const Doc& item : ListAt(response, "output")) ReadResponsesItem(item);
    if (turn_.reasoning.empty()) turn_.reasoning = std::move(streamed.reasoning);
  }
  if (At(response, "status").is_string()) turn_.stop = TextAt(response, "status");
  if (type == "response.completed" && !turn_.HasStopped()) turn_.stop = "completed";
}

void TurnReader::ReadResponsesItem(const Doc& item) {
  const std::string& type = TextAt(item, "type");
  if (type == "message") {
    for (const Doc& part : ListAt(item, "content")) turn_.text += TextAt(part, "text") + TextAt(part, "refusal");
  } else if (type == "reasoning") {
    for (const char* list : {"summary", "content"}) {
      for (const Doc& part : ListAt(item, list)) AddParagraph(turn_.reasoning, TextAt(part, "text"));
    }
  } else if (type == "function_call" || type == "custom_tool_call") {
    turn_.tool_calls.push_back({TextAt(item, "call_id"), TextAt(item, "name"),
                                ArgumentText(At(item, "arguments")) + TextAt(item, "input"), type == "custom_tool_call",
                                TextAt(item, "namespace")});
  } else if (type.ends_with("_call")) {  // A tool that the API itself defines, such as a shell.
    turn_.tool_calls.push_back({TextAt(item, "call_id"), type, DumpDoc(item)});
  }
}

void TurnReader::ReadMessages(const Doc& event) {
  for (const Doc& block : ListAt(event, "content")) {
    turn_.text += TextAt(block, "text");
    if (TextAt(block, "type") == "thinking") AddParagraph(turn_.reasoning, TextAt(block, "thinking"));
    if (TextAt(block, "type") != "tool_use") continue;
    turn_.tool_calls.push_back({TextAt(block, "id"), TextAt(block, "name"), DumpDoc(At(block, "input"))});
  }
  turn_.text += TextAt(event, "content_block/text") + TextAt(event, "delta/text");
  if (TextAt(event, "content_block/type") == "thinking")
    AddParagraph(turn_.reasoning, TextAt(event, "content_block/thinking"));
  turn_.reasoning += TextAt(event, "delta/thinking");
  if (TextAt(event, "content_block/type") == "tool_use") {
    CallAt(At(event, "index")) = {TextAt(event, "content_block/id"), TextAt(event, "content_block/name"), "{}"};
  }
  if (const std::string& piece = TextAt(event, "delta/partial_json"); !piece.empty()) {
    std::string& arguments = CallAt(At(event, "index")).arguments;
    if (arguments == "{}") arguments.clear();
    arguments += piece;
  }
  for (const char* path : {"stop_reason", "delta/stop_reason"}) {
    if (At(event, path).is_string()) turn_.stop = TextAt(event, path);
  }
}

void TurnReader::ReadGemini(const Doc& event) {
  const Doc& candidate = At(event, "candidates/0");
  for (const Doc& part : ListAt(candidate, "content/parts")) {
    (At(part, "thought") == true ? turn_.reasoning : turn_.text) += TextAt(part, "text");
    const Doc& call = At(part, "functionCall");
    if (!call.is_object()) continue;
    turn_.tool_calls.push_back(
        {TextAt(call, "id"), TextAt(call, "name"), At(call, "args").is_object() ? DumpDoc(At(call, "args")) : "{}"});
  }
  for (const char* path : {"candidates/0/finishReason", "promptFeedback/blockReason"}) {
    if (At(event, path).is_string()) turn_.stop = TextAt(event, path);
  }
}

}  // namespace proctor
