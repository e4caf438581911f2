#include "host-shim/relay/route.h"

#include "common/base/text.h"
#include "host-shim/relay/refusal.h"

namespace proctor {
namespace {

constexpr std::string_view kGeminiModels = "/v1beta/models/";

std::string_view PathOf(std::string_view target) { return target.substr(0, target.find('?')); }

std::string QueryValue(std::string_view target, const std::string& name) {
  for (const std::string& pair : Split(target.substr(std::min(PathOf(target).size() + 1, target.size())), '&')) {
    if (pair.starts_with(name + "=")) return pair.substr(name.size() + 1);
  }
  return "";
}

std::optional<Route> GeminiRoute(std::string_view target, const Model& model) {
  const std::string_view path = PathOf(target);
  const size_t colon = path.rfind(':');
  if (!path.starts_with(kGeminiModels) || colon == std::string::npos) return std::nullopt;
  const std::string_view method = path.substr(colon);
  Route route{Api::kGemini, method == ":countTokens", method == ":streamGenerateContent", ""};
  if (!route.counts && !route.streams && method != ":generateContent") return std::nullopt;
  if (route.streams && QueryValue(target, "alt") != "sse") throw Refusal(400, "malformed", "a stream needs ?alt=sse");
  if (model.provider == "gemini") RequireModel(path.substr(kGeminiModels.size(), colon - kGeminiModels.size()), model);
  route.path = fmt::format("{}{}{}{}", kGeminiModels, model.provider == kReplay ? kReplay : model.name, method,
                           route.streams ? "?alt=sse" : "");
  return route;
}

std::optional<Route> FindRoute(std::string_view target, const Model& model) {
  static const std::array<Route, 5> routes = {{{Api::kChat, false, false, "/chat/completions"},
                                               {Api::kResponses, false, false, "/responses"},
                                               {Api::kResponses, true, false, "/responses/input_tokens"},
                                               {Api::kMessages, false, false, "/v1/messages"},
                                               {Api::kMessages, true, false, "/v1/messages/count_tokens"}}};
  for (const Route& route : routes) {
    if (PathOf(target) == std::string(ProviderOf(route.api).base_path) + route.path) return route;
  }
  return GeminiRoute(target, model);
}

}  // namespace

Route MatchRoute(const HttpRequestHead& head, const Model& model) {
  std::optional<Route> route = head.method == "POST" ? FindRoute(head.target, model) : std::nullopt;
  const std::string shown = Printable(head.method, 16) + " " + Printable(PathOf(head.target), 100);
  if (!route || (model.provider != kReplay && model.provider != ProviderOf(route->api).name)) {
    throw Refusal(404, "route", fmt::format("{} is refused: it is not one of the routes for {}", shown, model.provider),
                  shown);
  }
  if (head.headers.contains("anthropic-beta")) {
    throw Refusal(400, "price", "the header anthropic-beta is refused: it changes the price", "anthropic-beta");
  }
  if (head.headers.contains("content-encoding") && head.Header("content-encoding") != "identity") {
    throw Refusal(415, "malformed", "the body must not be compressed");
  }
  return std::move(*route);
}

std::string TokenOf(const HttpRequestHead& head) {
  constexpr std::string_view kBearer = "Bearer ";
  for (const char* name : {"x-api-key", "x-goog-api-key"}) {
    if (head.headers.contains(name)) return head.Header(name);
  }
  const std::string authorization = head.Header("authorization");
  return authorization.starts_with(kBearer) ? authorization.substr(kBearer.size()) : QueryValue(head.target, "key");
}

void RequireModel(std::string_view asked, const Model& model) {
  if (asked == model.name || model.provider == kReplay) return;
  throw Refusal(400, "model",
                fmt::format("the model '{}' is refused: this trial has '{}', as $PROCTOR_MODEL says",
                            Printable(asked, 64), model.name),
                "model");
}

}  // namespace proctor
