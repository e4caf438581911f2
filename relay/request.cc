#include "relay/request.h"

#include "relay/allowlist.h"
#include "relay/refusal.h"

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

// They pass the allowlist too, so that they cannot ask for what an agent may not.
Doc AddedFields(Api api, const FieldRules& rules, Extras& extras) {
  FieldRules own{.pass = rules.pass};
  for (const auto& item : rules.add.items()) own.pass.insert(item.key());
  return ApplyAllowlist(api, "request", Doc(rules.add), own, extras);
}

// Gemini's is in the path, and may be in the body again.
void PinModel(ModelRequest& request, const TrialModels& models) {
  const Model& model = request.model;
  if (model.provider == kReplay) return;
  if (request.route.model.value_or(model.name) != model.name) request.mapped_from = request.route.model;
  if (request.route.api != Api::kGemini) {
    request.body["model"] = model.name;
    return;
  }
  for (const char* path : {"/model", "/generateContentRequest/model"}) {
    const std::string& named = TextAt(request.body, path + 1);
    if (named.empty()) continue;
    const std::string asked = named.starts_with("models/") ? named.substr(named.find('/') + 1) : named;
    if (asked == model.name) continue;
    if (&models.Choose(Api::kGemini, asked) != &model)
      throw Refusal(400, "model", "the path and the body name different models", "model");
    request.body[Doc::json_pointer(path)] = "models/" + model.name;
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

// A few bytes of reference become the whole of a tool's definition.
int64_t ReferencedTokens(const Doc& body, const Extras& extras) {
  int64_t tokens = 0;
  for (const Doc& tool : ListAt(body, "tools")) {
    const auto uses = extras.tool_references.find(TextAt(tool, "name"));
    if (uses == extras.tool_references.end()) continue;
    const int64_t one =
        2 * static_cast<int64_t>(DumpDoc(tool).size()) + (tool.contains("input_schema") ? 0 : kBuiltInToolTokens);
    tokens = std::min(tokens + uses->second * one, kMaxTokensOfACall);
  }
  return tokens;
}

int64_t BoundInput(const Doc& body, const Extras& extras, const Model& model) {
  // A small file can hold many pages. Only the context window bounds those.
  if (extras.files || (extras.images != 0 && model.image_tokens == 0)) {
    if (model.context_tokens != 0) return model.context_tokens;
    throw Refusal(400, "price", "an inline image or file is refused: the model's price has no context_tokens", "media");
  }
  const bool tools = body.contains("tools") || body.contains("functions") || extras.schema_bytes != 0;
  // Schemas count twice, because they are laid out anew for the model.
  const int64_t tokens = static_cast<int64_t>(DumpDoc(body).size()) - extras.image_bytes +
                         extras.images * model.image_tokens + extras.schema_bytes + kPreambleTokens +
                         (tools ? kToolPreambleTokens : 0) + extras.prompts * kBuiltInToolTokens +
                         ReferencedTokens(body, extras);
  return std::min(tokens, extras.images != 0 && model.context_tokens != 0 ? model.context_tokens : kMaxTokensOfACall);
}

}  // namespace

ModelRequest Admit(Route route, std::string_view text, const TrialModels& models) {
  Doc body = ParseBody(text);
  if (route.api != Api::kGemini && At(body, "model").is_string()) route.model = TextAt(body, "model");
  const Model& model = models.Choose(route.api, route.model);
  Extras extras;
  const bool own_shape = route.counts && route.api == Api::kGemini;
  body = ApplyAllowlist(route.api, own_shape ? "count-request" : "request", std::move(body), model.fields, extras);
  if (!route.counts && model.provider != kReplay && !model.fields.add.empty())
    body.update(AddedFields(route.api, model.fields, extras), /*merge_objects=*/true);
  route.betas = AllowedBetas(route.api, route.betas, extras);
  route.streams = route.streams || (!route.counts && At(body, "stream") == true);
  ModelRequest request{.route = std::move(route), .body = std::move(body), .model = model, .dropped = extras.dropped};
  PinModel(request, models);
  if (request.route.counts || model.provider == kReplay) return request;
  request.demand = BoundOutput(request, model);
  request.demand.input_tokens = BoundInput(request.body, extras, model);
  request.demand.has_media = extras.files || extras.images != 0;
  request.demand.caches_for_an_hour = extras.hour_cache;
  PinOptions(request, model);
  return request;
}

void CheckAddedFields(const Model& model) try {
  for (const std::string_view name : kApiNames) {
    Extras extras;
    if (model.provider == ProviderOf(ApiNamed(name)).name) AddedFields(ApiNamed(name), model.fields, extras);
  }
} catch (const Refusal& refusal) {
  Reject("--add-field: {}", refusal.what());
}

void CapOutput(ModelRequest& request, int64_t tokens) {
  if (request.demand.output_tokens == 0) return;
  Doc& body = request.body;
  switch (request.route.api) {
    case Api::kChat:
      for (const std::string& key : CapPaths(Api::kChat)) body.erase(key);
      body[request.model.chat_cap_field] = tokens;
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
