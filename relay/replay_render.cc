// A turn in each API's own form. No model ran, so every reply says that it used no tokens.
#include "relay/replay.h"

namespace proctor {
namespace {

std::string Event(const Doc& data) {
  const std::string& type = TextAt(data, "type");
  return (type.empty() ? "" : "event: " + type + "\n") + "data: " + DumpDoc(data) + "\n\n";
}

Doc With(Doc object, const Doc& more) {
  object.update(more);
  return object;
}

// Two of the APIs can carry nothing but an object.
Doc ArgumentObject(const ToolCall& call) {
  Doc parsed = call.free_form ? Doc() : TryParseDoc(call.arguments);
  return parsed.is_null() ? Doc{{"input", call.arguments}} : parsed;
}

// An agent treats a turn that was not finished differently, so that is kept, in the API's own word.
std::string StopWord(const Turn& turn, const char* finished, const char* cut, const char* refused) {
  const Ending ending = EndingOf(turn.stop);
  return ending == Ending::kFinished ? finished : ending == Ending::kRefused ? refused : cut;
}

std::string RenderChat(bool stream, const Turn& turn) {
  Doc message = {{"role", "assistant"}, {"content", turn.text}};
  if (!turn.reasoning.empty()) message["reasoning_content"] = turn.reasoning;
  for (const ToolCall& call : turn.tool_calls) {
    const char* type = call.free_form ? "custom" : "function";
    Doc item = {{"id", call.id},
                {"type", type},
                {type, {{"name", call.name}, {call.free_form ? "input" : "arguments", call.arguments}}}};
    if (stream) item["index"] = At(message, "tool_calls").size();
    message["tool_calls"].push_back(std::move(item));
  }
  const Doc choice = {
      {"index", 0},
      {stream ? "delta" : "message", message},
      {"finish_reason", StopWord(turn, turn.tool_calls.empty() ? "stop" : "tool_calls", "length", "content_filter")}};
  Doc reply = ParseDoc(R"({"id": "replay", "object": "chat.completion", "created": 0, "model": "replay", "choices": [],
                           "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}})");
  reply["choices"].push_back(choice);
  return stream ? Event(With(reply, {{"object", "chat.completion.chunk"}})) + "data: [DONE]\n\n" : DumpDoc(reply);
}

Doc ResponsesOutput(const Turn& turn) {
  Doc output = Doc::array();
  if (!turn.reasoning.empty()) {
    Doc& item = output.emplace_back(ParseDoc(R"({"type": "reasoning", "id": "rs_replay", "encrypted_content": "replay",
      "summary": [{"type": "summary_text"}]})"));
    item["summary"][0]["text"] = turn.reasoning;
  }
  if (!turn.text.empty()) {
    Doc& message = output.emplace_back(ParseDoc(R"({"type": "message", "id": "msg_replay", "role": "assistant",
      "status": "completed", "content": [{"type": "output_text", "annotations": []}]})"));
    message["content"][0]["text"] = turn.text;
  }
  for (const ToolCall& call : turn.tool_calls) {
    Doc& item = output.emplace_back(Doc{{"type", call.free_form ? "custom_tool_call" : "function_call"},
                                        {"call_id", call.id},
                                        {"name", call.name},
                                        {call.free_form ? "input" : "arguments", call.arguments}});
    if (!call.space.empty()) item["namespace"] = call.space;
  }
  return output;
}

std::string RenderResponses(bool stream, const Turn& turn) {
  const Doc begun = ParseDoc(R"({"id": "resp_replay", "object": "response", "created_at": 0, "model": "replay",
    "status": "in_progress", "output": [], "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}})");
  const std::string status = StopWord(turn, "completed", "incomplete", "incomplete");
  const Doc done = With(begun, {{"status", status}, {"output", ResponsesOutput(turn)}});
  if (!stream) return DumpDoc(done);
  std::string events;
  size_t sequence = 0;
  const auto add = [&](const std::string& type, const Doc& fields) {
    events += Event(With({{"type", "response." + type}, {"sequence_number", sequence++}}, fields));
  };
  add("created", {{"response", begun}});
  size_t index = 0;
  for (const Doc& item : ListAt(done, "output")) {
    Doc empty = item;
    if (item.contains("content")) empty["content"][0]["text"] = "";
    add("output_item.added", {{"output_index", index}, {"item", empty}});
    if (item.contains("content")) {
      add("output_text.delta",
          {{"output_index", index}, {"content_index", 0}, {"item_id", "msg_replay"}, {"delta", turn.text}});
    }
    add("output_item.done", {{"output_index", index++}, {"item", item}});
  }
  add(status, {{"response", done}});
  return events;
}

// How a stream opens a block, and the delta that fills it.
std::pair<Doc, Doc> BlockInPieces(const Doc& block) {
  const std::string& type = TextAt(block, "type");
  if (type != "tool_use") return {With(block, {{type, ""}}), Doc{{"type", type + "_delta"}, {type, At(block, type)}}};
  return {With(block, {{"input", Doc::object()}}),
          Doc{{"type", "input_json_delta"}, {"partial_json", DumpDoc(At(block, "input"))}}};
}

std::string RenderMessages(bool stream, const Turn& turn) {
  const Doc begun = ParseDoc(R"({"id": "msg_replay", "type": "message", "role": "assistant", "model": "replay",
    "content": [], "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0}})");
  const Doc stop = {
      {"stop_reason", StopWord(turn, turn.tool_calls.empty() ? "end_turn" : "tool_use", "max_tokens", "refusal")}};
  Doc blocks = Doc::array();
  if (!turn.reasoning.empty())
    blocks.push_back({{"type", "thinking"}, {"thinking", turn.reasoning}, {"signature", "replay"}});
  if (!turn.text.empty()) blocks.push_back({{"type", "text"}, {"text", turn.text}});
  for (const ToolCall& call : turn.tool_calls) {
    blocks.push_back({{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", ArgumentObject(call)}});
  }
  if (!stream) return DumpDoc(With(With(begun, stop), {{"content", blocks}}));
  std::string events = Event({{"type", "message_start"}, {"message", begun}});
  for (size_t index = 0; index < blocks.size(); ++index) {
    const auto [empty, delta] = BlockInPieces(blocks[index]);
    events += Event({{"type", "content_block_start"}, {"index", index}, {"content_block", empty}});
    events += Event({{"type", "content_block_delta"}, {"index", index}, {"delta", delta}});
    events += Event({{"type", "content_block_stop"}, {"index", index}});
  }
  return events + Event({{"type", "message_delta"}, {"delta", stop}, {"usage", At(begun, "usage")}}) +
         Event({{"type", "message_stop"}});
}

std::string RenderGemini(bool stream, const Turn& turn) {
  Doc reply = ParseDoc(R"({"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}],
                           "usageMetadata": {"totalTokenCount": 0}, "modelVersion": "replay"})");
  reply["candidates"][0]["finishReason"] = StopWord(turn, "STOP", "MAX_TOKENS", "SAFETY");
  Doc& parts = reply["candidates"][0]["content"]["parts"];
  if (!turn.reasoning.empty()) parts.push_back({{"text", turn.reasoning}, {"thought", true}});
  if (!turn.text.empty()) parts.push_back({{"text", turn.text}});
  for (const ToolCall& call : turn.tool_calls) {
    parts.push_back({{"functionCall", {{"id", call.id}, {"name", call.name}, {"args", ArgumentObject(call)}}}});
  }
  return stream ? Event(reply) : DumpDoc(reply);
}

}  // namespace

std::string RenderReply(Api api, bool stream, const Turn& turn) {
  constexpr std::array kRenderers = {RenderChat, RenderResponses, RenderMessages, RenderGemini};
  return kRenderers.at(static_cast<size_t>(api))(stream, turn);
}

}  // namespace proctor
