#pragma once

#include <array>
#include <optional>
#include <string>

#include "host-shim/relay/settings.h"

namespace proctor {

// In the order of kDimensions. Nullopt where the user set none.
using CapOptions = std::array<std::optional<int64_t>, kDimensions.size()>;

// As flags, with "--" or "--trial-" before them. In proctor.toml they have underscores.
inline constexpr std::array<const char*, kDimensions.size()> kCapNames = {"max-calls", "max-input-tokens",
                                                                          "max-output-tokens", "budget-usd"};
inline constexpr size_t kMoney = 3;

struct ModelOptions {
  std::string model;
  std::string key_file_provider;  // If proctor.toml named both a model and the key file: whose key it is.
  std::string price;
  std::string prices_file;
  RelaySettings relay;  // Its model and ledger are filled in later.
  std::string shared_relay;
  std::string shared_secret_file;
  CapOptions run_caps;
  CapOptions trial_caps;

  bool wanted() const { return !model.empty() || !shared_relay.empty(); }
};

}  // namespace proctor
