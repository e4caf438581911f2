#pragma once

#include <set>
#include <string>
#include <vector>

#include "relay/client/money.h"

// What `proctor` and `proctor-relay` say to each other.
namespace proctor {

// The operator's changes to the allowlists. A field is named by its path without indices, as in "messages.name".
struct FieldRules {
  std::set<std::string> pass = {};  // Only what an allowlist does not know. What it refuses by name stays refused.
  std::set<std::string> drop = {};
  Json add = Json::object();

  bool empty() const { return pass.empty() && drop.empty() && add.empty(); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldRules, pass, drop, add)

struct Model {
  std::string provider;  // Or "replay".
  std::string name;      // For a replay, the file.
  std::string api;       // For the built-in agents.
  Price price;
  int64_t context_tokens = 0;  // 0: unknown.
  int64_t default_output_tokens = 16'384;
  std::string chat_cap_field = "max_completion_tokens";
  bool has_tiers = true;
  int64_t image_tokens = 0;   // The most for one image. 0: unknown.
  std::string shutdown = {};  // The day from which its provider no longer serves it, as YYYY-MM-DD, if that is known.
  FieldRules fields = {};

  std::string FullName() const { return provider + "/" + name; }
};
// An older relay describes its model without the last three.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Model, provider, name, api, price, context_tokens,
                                                default_output_tokens, chat_cap_field, has_tiers, image_tokens,
                                                shutdown, fields)

// A model, with the server and the key through which it is reached.
struct ModelSettings {
  Model model;
  bool is_side = false;  // Any trial may call it, besides its own model.
  std::string upstream;
  std::string upstream_ca;
  std::string upstream_proxy;
  std::string key_file;
  std::string key_command;
  bool takes_providers_key = true;  // From a credential or a variable, if neither of the above is set.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelSettings, model, is_side, upstream, upstream_ca, upstream_proxy, key_file,
                                   key_command, takes_providers_key)

// The relay's one argument. It holds no secret.
struct RelaySettings {
  std::vector<ModelSettings> models;  // The first is for a trial that names none.
  std::string ledger;
  Amounts caps = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};  // On all that the ledger has ever recorded.
  // Both are empty for a run's own relay, which gets its socket as descriptor 3 and its secret on standard input.
  std::string listen;
  std::string secret_file;
  std::vector<std::string> peers;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelaySettings, models, ledger, caps, listen, secret_file, peers)

// The control routes are POSTs of JSON with the relay's secret as the bearer token. Each can be repeated.
//
//   describe  {}                {"format", "model", "key_source", "upstream", "replay_sha256", "models"}
//   open      TrialGrant        {}, or 402 if the trial's caps are not available
//   status    {"trial"}         {"exhausted", "open_calls"}
//   records   {"trial", "skip"} {"records"} so far, without the first "skip". An older relay lacks this route
//   close     {"trial"}         {"used", "exhausted", "refused", "records"}
//   tally     {"run", "close"}  {"used"}, of all the run's trials; with "close", those that are open are closed
//
// "models" has the four members before it, and "side", for each model. An older relay has only those of its one model.
inline constexpr std::string_view kControlPath = "/proctor/v1/";
inline constexpr int kControlFormat = 1;
inline constexpr size_t kIdBytes = 16;  // Of a run or a trial, which are written in hexadecimal.

struct TrialGrant {
  std::string run;
  Amounts run_caps;
  std::string trial;
  Amounts caps;
  std::string token_sha256;
  int64_t seconds = 0;      // After these the token is dead, even if nobody closes the trial.
  std::string model = {};   // Its full name. Empty for the relay's first.
  bool map_models = false;  // A call to a model that the trial does not have goes to this one.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrialGrant, run, run_caps, trial, caps, token_sha256, seconds, model,
                                                map_models)

}  // namespace proctor
