#include "host-shim/relay/request.h"

#include "host-shim/relay/allowlist.h"
#include "host-shim/relay/refusal.h"

namespace proctor {
namespace {

// A token covers at least one byte, and the JSON around a message is longer than the markup that replaces it. These
// cover the text that a provider adds by itself.
constexpr int64_t kPreambleTokens = 256;
constexpr int64_t kToolPreambleTokens = 1024;
constexpr int64_t kBuiltInToolTokens = 4096;

constexpr int64_t kLeastOutputTokens = 16;      // Responses takes no lower cap.
constexpr int64_t kLeastThinkingTokens = 1024;  // Anthropic's; and the cap must be above the thinking budget.

Doc ParseBody(std::string_view text) try { return ParseDoc(text); } catch (const std::runtime_error& error) {
  throw Refusal(400, "malformed", std::string("the body: ") + error.what());
}

void PinModel(Api api, Doc& body, const Model& model) {
  if (api != Api::kGemini) {
    if (body.contains("model")) RequireModel(TextAt(body, "model"), model);
    if (model.provider != kReplay) body["model"] = model.name;
    return;
  }
  for (const char* path : {"model", "generateContentRequest/model"}) {
    const std::string& asked = TextAt(body, path);
    if (!asked.empty()) RequireModel(asked.starts_with("models/") ? asked.substr(asked.find('/') + 1) : asked, model);
  }
}

// Left unsaid, each of these would follow a default or a setting of the account.
void PinOptions(ModelRequest& request, const Model& model) {
  Doc& body = request.body;
  const Api api = request.route.api;
  if (!model.has_tiers) {
    for (const char* key : {"service_tier", "store"}) body.erase(key);
  } else if (api == Api::kMessages) {
    body["service_tier"] = "standard_only";
  } else if (api != Api::kGemini) {
    body["service_tier"] = "default";
    body["store"] = false;
  }
  if (api == Api::kChat && request.route.streams) body["stream_options"]["include_usage"] = true;
}

std::vector<std::string> CapPaths(Api api) {
  if (api == Api::kChat) return {"max_completion_tokens", "max_tokens"};
  if (api == Api::kGemini) return {"generationConfig/maxOutputTokens"};
  return {api == Api::kResponses ? "max_output_tokens" : "max_tokens"};
}

int64_t PositiveAt(const Doc& body, const std::string& path) {
  const Doc& value = At(body, path);
  // To a provider 0 or less may mean "no cap".
  if (!value.is_number_unsigned() || value == 0) throw Refusal(400, "malformed", path + " must be at least 1", path);
  return static_cast<int64_t>(std::min<uint64_t>(value.get<uint64_t>(), kMaxTokensOfACall));
}

Demand BoundOutput(const ModelRequest& request, const Model& model) {
  std::optional<int64_t> asked;
  for (const std::string& path : CapPaths(request.route.api)) {
    if (!At(request.body, path).is_null()) asked = std::min(asked.value_or(INT64_MAX), PositiveAt(request.body, path));
  }
  const int64_t tokens = asked.value_or(model.default_output_tokens);
  const bool thinks = !At(request.body, "thinking/budget_tokens").is_null();
  if (thinks) PositiveAt(request.body, "thinking/budget_tokens");
  return {0, tokens, std::min(tokens, thinks ? kLeastThinkingTokens + 1 : kLeastOutputTokens)};
}

int64_t BoundInput(const Doc& body, const Extras& extras, const Model& model) {
  if (extras.media && model.context_tokens == 0) {
    throw Refusal(400, "price", "an inline image or file is refused: the model's price has no context_tokens", "media");
  }
  // A small file can hold many pixels or pages. Only the context window bounds those.
  if (extras.media) return model.context_tokens;
  const bool tools = body.contains("tools") || body.contains("functions") || extras.schema_bytes != 0;
  // Schemas count twice, because they are laid out anew for the model.
  return std::min(kMaxTokensOfACall, static_cast<int64_t>(DumpDoc(body).size()) + extras.schema_bytes +
                                         kPreambleTokens + (tools ? kToolPreambleTokens : 0) +
                                         extras.prompts * kBuiltInToolTokens);
}

}  // namespace

ModelRequest Admit(Route route, std::string_view text, const Model& model) {
  Extras extras;
  const bool own_shape = route.counts && route.api == Api::kGemini;
  Doc body = ApplyAllowlist(route.api, own_shape ? "count-request" : "request", ParseBody(text), extras);
  PinModel(route.api, body, model);
  route.streams = route.streams || (!route.counts && At(body, "stream") == true);
  ModelRequest request{std::move(route), std::move(body), {}};
  if (request.route.counts || model.provider == kReplay) return request;
  request.demand = BoundOutput(request, model);
  request.demand.input_tokens = BoundInput(request.body, extras, model);
  request.demand.has_media = extras.media;
  PinOptions(request, model);
  return request;
}

void CapOutput(ModelRequest& request, const Model& model, int64_t tokens) {
  if (request.demand.output_tokens == 0) return;
  Doc& body = request.body;
  switch (request.route.api) {
    case Api::kChat:
      for (const std::string& key : CapPaths(Api::kChat)) body.erase(key);
      body[model.chat_cap_field] = tokens;
      break;
    case Api::kResponses:
      body["max_output_tokens"] = tokens;
      break;
    case Api::kMessages:
      body["max_tokens"] = tokens;
      if (const Doc& budget = At(body, "thinking/budget_tokens");
          budget.is_number() && budget.get<double>() >= static_cast<double>(tokens)) {
        body["thinking"]["budget_tokens"] = tokens - 1;
      }
      break;
    case Api::kGemini:
      body["generationConfig"]["maxOutputTokens"] = tokens;
      break;
  }
}

}  // namespace proctor
