#include "runner/agent/conversation.h"

namespace proctor {
namespace {

Doc ListOf(Doc item) { return Doc::array({std::move(item)}); }

}  // namespace

// No request names an output cap, so the relay sets its default.
Conversation::Conversation(Api api, std::string model, const Toolkit& toolkit, const std::string& instruction)
    : api_(api), model_(std::move(model)), said_(api) {
  Doc tools = Doc::array();
  for (const Tool& tool : toolkit.tools) tools.push_back(Declaration(tool));
  if (api_ == Api::kGemini) {
    body_ = {{"systemInstruction", {{"parts", ListOf({{"text", toolkit.briefing}})}}},
             {"tools", ListOf({{"functionDeclarations", tools}})}};
    AddUserText(instruction);
    return;
  }
  body_ = {{"model", model_}, {"tools", tools}};
  if (api_ == Api::kChat) Messages().push_back({{"role", "system"}, {"content", toolkit.briefing}});
  // The other providers cache a conversation unasked.
  if (api_ == Api::kMessages) body_.update({{"system", toolkit.briefing}, {"cache_control", {{"type", "ephemeral"}}}});
  if (api_ == Api::kResponses)
    body_.update({{"instructions", toolkit.briefing}, {"include", ListOf("reasoning.encrypted_content")}});
  AddUserText(instruction);
}

Doc Conversation::Declaration(const Tool& tool) const {
  Doc declaration = {{"name", tool.name}, {"description", tool.description}};
  declaration[api_ == Api::kMessages ? "input_schema" : "parameters"] = tool.Schema();
  if (api_ == Api::kResponses) declaration["type"] = "function";
  return api_ == Api::kChat ? Doc{{"type", "function"}, {"function", declaration}} : declaration;
}

Doc& Conversation::Messages() {
  return body_[api_ == Api::kGemini ? "contents" : api_ == Api::kResponses ? "input" : "messages"];
}

std::string Conversation::Target() const {
  if (api_ == Api::kGemini) return fmt::format("/v1beta/models/{}:generateContent", model_);
  return api_ == Api::kChat ? "/v1/chat/completions" : api_ == Api::kResponses ? "/v1/responses" : "/v1/messages";
}

void Conversation::AddUserText(const std::string& text) {
  Messages().push_back(api_ == Api::kGemini ? Doc{{"role", "user"}, {"parts", ListOf({{"text", text}})}}
                                            : Doc{{"role", "user"}, {"content", text}});
}

void Conversation::AddTurn(const Doc& reply, Turn turn, const std::vector<std::string>& results) {
  for (ToolCall& call : turn.tool_calls) call = said_.Repair(call);
  for (Doc& item : said_.Write(reply, turn)) Messages().push_back(std::move(item));
  AddResults(turn.tool_calls, results);
}

void Conversation::AddResults(const std::vector<ToolCall>& calls, const std::vector<std::string>& results) {
  Doc parts = Doc::array();
  for (size_t i = 0; i < calls.size(); ++i) {
    const std::string& id = calls[i].id;
    const std::string& result = results.at(i);
    if (api_ == Api::kChat) Messages().push_back({{"role", "tool"}, {"tool_call_id", id}, {"content", result}});
    if (api_ == Api::kResponses)
      Messages().push_back({{"type", "function_call_output"}, {"call_id", id}, {"output", result}});
    if (api_ == Api::kMessages) parts.push_back({{"type", "tool_result"}, {"tool_use_id", id}, {"content", result}});
    if (api_ != Api::kGemini) continue;
    Doc response = {{"name", calls[i].name}, {"response", {{"output", result}}}};
    if (!id.empty()) response["id"] = id;
    parts.push_back({{"functionResponse", response}});
  }
  if (!parts.empty()) Messages().push_back({{"role", "user"}, {api_ == Api::kGemini ? "parts" : "content", parts}});
}

}  // namespace proctor
