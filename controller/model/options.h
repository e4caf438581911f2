#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "relay/client/settings.h"

namespace proctor {

// In the order of kDimensions. Nullopt where the user set none.
using CapOptions = std::array<std::optional<int64_t>, kDimensions.size()>;

// As flags, with "--" or "--trial-" before them. In proctor.toml they have underscores.
inline constexpr std::array<const char*, kDimensions.size()> kCapNames = {"max-calls", "max-input-tokens",
                                                                          "max-output-tokens", "budget-usd"};
inline constexpr size_t kMoney = 3;

// What the operator says of all models, of one provider's, or of one model.
struct ServerOptions {
  std::string key_file;
  std::string key_command;
  std::string upstream;
  std::string upstream_ca;
  std::string upstream_proxy;
  std::string price;
  std::string chat_cap_field;
  FieldRules fields;
};

struct ModelOptions {
  std::string model;
  std::vector<std::pair<std::string, std::string>> mode_models;  // Label and model.
  std::vector<std::string> side_models;
  bool map_models = false;
  ServerOptions relay;                          // For all models.
  std::map<std::string, ServerOptions> scoped;  // By PROVIDER or PROVIDER/NAME.
  std::string key_file_provider;                // If proctor.toml named both a model and the key file: whose key it is.
  std::string prices_file;
  std::string shared_relay;
  std::string shared_secret_file;
  CapOptions run_caps;
  CapOptions trial_caps;

  // Only of `proctor relay`.
  std::vector<std::string> served_models;
  RelaySettings listener;  // Its models and caps are filled in later.

  bool wanted() const { return !model.empty() || !mode_models.empty() || !shared_relay.empty(); }

  // Those that hold a provider's key or a relay's secret.
  std::vector<std::string> KeyFiles() const {
    std::vector<std::string> files = {relay.key_file, shared_secret_file};
    for (const auto& [scope, server] : scoped) files.push_back(server.key_file);
    std::erase(files, "");
    return files;
  }
};

}  // namespace proctor
