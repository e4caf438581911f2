#pragma once

#include <string>

#include "common/http/http.h"
#include "common/model/api.h"
#include "host-shim/relay/settings.h"

namespace proctor {

struct Route {
  Api api = Api::kChat;
  bool counts = false;   // It only counts tokens, which is free.
  bool streams = false;  // Gemini says so in the path, and the others in the body.
  std::string path;      // For the provider, after its base URL. No byte of it is the caller's.
};

// Throws a Refusal for any other route, provider or model than ours, and for a header that would change the call.
Route MatchRoute(const HttpRequestHead& head, const Model& model);

// From wherever an SDK puts its key. Empty if there is none.
std::string TokenOf(const HttpRequestHead& head);

// Throws a Refusal unless `asked` is the pinned model.
void RequireModel(std::string_view asked, const Model& model);

}  // namespace proctor
