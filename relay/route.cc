#include "relay/route.h"

#include "common/text/text.h"
#include "relay/refusal.h"

namespace proctor {
namespace {

struct FixedRoute {
  Api api;
  bool counts;
  std::string_view path;
};

constexpr std::array<FixedRoute, 5> kFixedRoutes = {{{Api::kChat, false, "/chat/completions"},
                                                     {Api::kResponses, false, "/responses"},
                                                     {Api::kResponses, true, "/responses/input_tokens"},
                                                     {Api::kMessages, false, "/messages"},
                                                     {Api::kMessages, true, "/messages/count_tokens"}}};
constexpr std::string_view kGeminiModels = "/models/";

std::string_view PathOf(std::string_view target) { return target.substr(0, target.find('?')); }

std::string QueryValue(std::string_view target, const std::string& name) {
  for (const std::string& pair : Split(target.substr(std::min(PathOf(target).size() + 1, target.size())), '&')) {
    if (pair.starts_with(name + "=")) return pair.substr(name.size() + 1);
  }
  return "";
}

// Clients disagree on whether a base URL has the API's version in it, so a path may come without.
std::string_view Unversioned(std::string_view target, std::string_view version) {
  return PathOf(target).substr(target.starts_with(version) ? version.size() : 0);
}

std::optional<Route> GeminiRoute(std::string_view target) {
  const std::string_view path = Unversioned(target, "/v1beta");
  const size_t colon = path.rfind(':');
  if (!path.starts_with(kGeminiModels) || colon == std::string::npos) return std::nullopt;
  const std::string_view method = path.substr(colon);
  Route route{Api::kGemini, method == ":countTokens", method == ":streamGenerateContent"};
  if (!route.counts && !route.streams && method != ":generateContent") return std::nullopt;
  if (route.streams && QueryValue(target, "alt") != "sse") throw Refusal(400, "malformed", "a stream needs ?alt=sse");
  route.model = path.substr(kGeminiModels.size(), colon - kGeminiModels.size());
  return route;
}

std::optional<Route> FindRoute(std::string_view target) {
  const auto* const fixed = std::ranges::find(kFixedRoutes, Unversioned(target, "/v1"), &FixedRoute::path);
  return fixed != kFixedRoutes.end() ? Route{fixed->api, fixed->counts} : GeminiRoute(target);
}

bool Speaks(const Model& model, Api api) { return model.provider == kReplay || model.provider == ProviderOf(api).name; }

}  // namespace

const Model& TrialModels::Choose(Api api, const std::optional<std::string>& asked) const {
  if (own().provider == kReplay) return own();
  for (const Model* model : all) {
    if (Speaks(*model, api) && asked.value_or(own().name) == model->name) return *model;
  }
  if (map_others && Speaks(own(), api)) return own();
  throw Refusal(400, "model",
                fmt::format("the model '{}' is refused: this trial has '{}', as $PROCTOR_MODEL says. The operator can "
                            "allow others with --side-model or --map-models",
                            Printable(asked.value_or(""), 64), own().name),
                "model");
}

Route MatchRoute(const HttpRequestHead& head, const TrialModels& models) {
  std::optional<Route> route = head.method == "POST" ? FindRoute(head.target) : std::nullopt;
  const std::string shown = Printable(head.method, 16) + " " + Printable(PathOf(head.target), 100);
  if (!route || std::ranges::none_of(models.all, [&](const Model* model) { return Speaks(*model, route->api); })) {
    throw Refusal(404, "route",
                  fmt::format("{} is refused: it is not one of the routes for {}", shown, models.own().provider),
                  shown);
  }
  route->betas = head.Header("anthropic-beta");
  if (head.headers.contains("content-encoding") && head.Header("content-encoding") != "identity") {
    throw Refusal(415, "malformed", "the body must not be compressed");
  }
  return std::move(*route);
}

bool AsksForModelList(const HttpRequestHead& head) {
  return head.method == "GET" && Unversioned(head.target, "/v1") == "/models";
}

std::string UpstreamPath(const Route& route, const Model& model) {
  for (const FixedRoute& fixed : kFixedRoutes) {
    if (fixed.api == route.api && fixed.counts == route.counts)
      return fmt::format("{}{}", route.api == Api::kMessages ? "/v1" : "", fixed.path);
  }
  return fmt::format("/v1beta{}{}:{}", kGeminiModels, model.name,
                     route.counts    ? "countTokens"
                     : route.streams ? "streamGenerateContent?alt=sse"
                                     : "generateContent");
}

std::string TokenOf(const HttpRequestHead& head) {
  constexpr std::string_view kBearer = "Bearer ";
  for (const char* name : {"x-api-key", "x-goog-api-key"}) {
    if (head.headers.contains(name)) return head.Header(name);
  }
  const std::string authorization = head.Header("authorization");
  return authorization.starts_with(kBearer) ? authorization.substr(kBearer.size()) : QueryValue(head.target, "key");
}

}  // namespace proctor
