#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/error.h"

// The model APIs that Proctor speaks, and what their official SDKs read.
namespace proctor {

enum class Api { kChat, kResponses, kMessages, kGemini };

inline constexpr std::array<std::string_view, 4> kApiNames = {"openai-chat", "openai-responses", "anthropic-messages",
                                                              "gemini"};

inline std::string_view NameOf(Api api) { return kApiNames.at(static_cast<size_t>(api)); }

inline Api ApiNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kApiNames, name);
  if (found == kApiNames.end()) Fail("unknown model API '{}'", name);
  return static_cast<Api>(found - kApiNames.begin());
}

struct Provider {
  std::string_view name;
  Api api;                     // The one that the built-in agents use, unless the price table says otherwise.
  std::string_view origin;     // Of the real thing.
  std::string_view base_path;  // What its SDKs expect their base URL to end in.
  const char* base_url_variable;
  std::array<const char*, 2> key_variables;  // The first wins. The second may be null.
  const char* litellm_variable;              // LiteLLM's name for the base URL,
  std::string_view litellm_path;             // and what it expects that to end in.
};

inline constexpr std::array<Provider, 3> kProviders = {{
    {"openai",
     Api::kChat,
     "https://api.openai.com",
     "/v1",
     "OPENAI_BASE_URL",
     {"OPENAI_API_KEY"},
     "OPENAI_API_BASE",
     "/v1"},
    {"anthropic",
     Api::kMessages,
     "https://api.anthropic.com",
     "",
     "ANTHROPIC_BASE_URL",
     {"ANTHROPIC_API_KEY"},
     "ANTHROPIC_API_BASE",
     ""},
    {"gemini",
     Api::kGemini,
     "https://generativelanguage.googleapis.com",
     "",
     "GOOGLE_GEMINI_BASE_URL",
     {"GOOGLE_API_KEY", "GEMINI_API_KEY"},
     "GEMINI_API_BASE",
     "/v1beta"},
}};

// In a provider's place: a conversation from a file, in whichever API is asked for.
inline constexpr std::string_view kReplay = "replay";

inline const Provider* FindProvider(std::string_view name) {
  const auto* const found = std::ranges::find(kProviders, name, &Provider::name);
  return found == kProviders.end() ? nullptr : found;
}

inline const Provider& ProviderOf(Api api) {
  return kProviders.at(api == Api::kGemini ? 2 : api == Api::kMessages ? 1 : 0);
}

}  // namespace proctor
