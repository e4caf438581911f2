#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/http/http.h"
#include "common/model/api.h"
#include "relay/client/settings.h"

namespace proctor {

struct Route {
  Api api = Api::kChat;
  bool counts = false;                    // It only counts tokens, which is free.
  bool streams = false;                   // Gemini says so in the path, and the others in the body.
  std::optional<std::string> model = {};  // Likewise.
  std::string betas = {};                 // The header anthropic-beta.
};

// The models that one trial may call.
struct TrialModels {
  std::vector<const Model*> all;  // Its own comes first.
  bool map_others = false;        // A call to any other goes to its own.

  const Model& own() const { return *all.front(); }
  // Throws a Refusal if the trial has none for this name and API.
  const Model& Choose(Api api, const std::optional<std::string>& asked) const;
};

// Throws a Refusal for any other route or provider than the trial's, and for a compressed body.
Route MatchRoute(const HttpRequestHead& head, const TrialModels& models);
bool AsksForModelList(const HttpRequestHead& head);

// What follows the provider's base URL. No byte of it is the caller's.
std::string UpstreamPath(const Route& route, const Model& model);

// From wherever an SDK puts its key. Empty if there is none.
std::string TokenOf(const HttpRequestHead& head);

}  // namespace proctor
