#include "common/model/turn.h"

namespace proctor {

Doc ToDoc(const Turn& turn) {
  Doc calls = Doc::array();
  for (const ToolCall& call : turn.tool_calls) {
    Doc& item = calls.emplace_back(Doc{{"id", call.id}, {"name", call.name}});
    if (!call.space.empty()) item["namespace"] = call.space;
    Doc parsed = call.free_form ? Doc() : TryParseDoc(call.arguments);
    if (parsed.is_null()) parsed = call.arguments;
    item[call.free_form ? "input" : "arguments"] = std::move(parsed);
  }
  return {{"text", turn.text}, {"tool_calls", std::move(calls)}, {"stop", turn.stop}};
}

void TurnReader::Read(const Doc& reply_or_event) {
  switch (api_) {
    case Api::kChat:
      return ReadChat(At(reply_or_event, "choices/0"));
    case Api::kResponses:
      return ReadResponses(reply_or_event);
    case Api::kMessages:
      return ReadMessages(reply_or_event);
    case Api::kGemini:
      return ReadGemini(At(reply_or_event, "candidates/0"));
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
  turn_.text += TextAt(message, "content") + TextAt(message, "refusal");
  for (const Doc& piece : ListAt(message, "tool_calls")) {
    ToolCall& call = CallAt(whole ? Doc() : At(piece, "index"));
    if (call.id.empty()) call.id = TextAt(piece, "id");
    if (call.name.empty()) call.name = TextAt(piece, "function/name") + TextAt(piece, "custom/name");
    call.arguments += TextAt(piece, "function/arguments") + TextAt(piece, "custom/input");
    call.free_form = call.free_form || At(piece, "custom").is_object();
  }
  if (At(choice, "finish_reason").is_string()) turn_.stop = TextAt(choice, "finish_reason");
}

void TurnReader::ReadResponses(const Doc& event) {
  const std::string& type = TextAt(event, "type");
  if (type == "response.output_text.delta") turn_.text += TextAt(event, "delta");
  if (type == "response.output_item.done" && TextAt(event, "item/type") != "message") {
    ReadResponsesItem(At(event, "item"));
  }
  const Doc& response = event.contains("response") ? At(event, "response") : event;
  if (!ListAt(response, "output").empty()) turn_ = {};  // The last event says it all again.
  for (const Doc& item : ListAt(response, "output")) ReadResponsesItem(item);
  if (At(response, "status").is_string()) turn_.stop = TextAt(response, "status");
}

void TurnReader::ReadResponsesItem(const Doc& item) {
  const std::string& type = TextAt(item, "type");
  if (type == "message") {
    for (const Doc& part : ListAt(item, "content")) turn_.text += TextAt(part, "text") + TextAt(part, "refusal");
  } else if (type == "function_call" || type == "custom_tool_call") {
    turn_.tool_calls.push_back({TextAt(item, "call_id"), TextAt(item, "name"),
                                TextAt(item, "arguments") + TextAt(item, "input"), type == "custom_tool_call",
                                TextAt(item, "namespace")});
  } else if (type.ends_with("_call")) {  // A tool that the API itself defines, such as a shell.
    turn_.tool_calls.push_back({TextAt(item, "call_id"), type, DumpDoc(item)});
  }
}

void TurnReader::ReadMessages(const Doc& event) {
  for (const Doc& block : ListAt(event, "content")) {
    turn_.text += TextAt(block, "text");
    if (TextAt(block, "type") != "tool_use") continue;
    turn_.tool_calls.push_back({TextAt(block, "id"), TextAt(block, "name"), DumpDoc(At(block, "input"))});
  }
  turn_.text += TextAt(event, "content_block/text") + TextAt(event, "delta/text");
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

void TurnReader::ReadGemini(const Doc& candidate) {
  for (const Doc& part : ListAt(candidate, "content/parts")) {
    if (At(part, "thought") != true) turn_.text += TextAt(part, "text");
    const Doc& call = At(part, "functionCall");
    if (!call.is_object()) continue;
    turn_.tool_calls.push_back(
        {TextAt(call, "id"), TextAt(call, "name"), At(call, "args").is_object() ? DumpDoc(At(call, "args")) : "{}"});
  }
  if (At(candidate, "finishReason").is_string()) turn_.stop = TextAt(candidate, "finishReason");
}

}  // namespace proctor
