#pragma once

#include <string>
#include <vector>

#include "host-shim/relay/money.h"

// What `proctor` and `proctor-relay` say to each other.
namespace proctor {

struct Model {
  std::string provider;  // Or "replay".
  std::string name;      // For a replay, the file.
  std::string api;       // For the built-in agents.
  Price price;
  int64_t context_tokens = 0;  // 0: unknown.
  int64_t default_output_tokens = 16'384;
  std::string chat_cap_field = "max_completion_tokens";
  bool has_tiers = true;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Model, provider, name, api, price, context_tokens, default_output_tokens,
                                   chat_cap_field, has_tiers)

// The relay's one argument. It holds no secret.
struct RelaySettings {
  Model model;
  std::string upstream;
  std::string upstream_ca;
  std::string key_file;
  std::string key_command;
  std::string ledger;
  Amounts caps = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};  // On all that the ledger has ever recorded.
  // Both are empty for a run's own relay, which gets its socket as descriptor 3 and its secret on standard input.
  std::string listen;
  std::string secret_file;
  std::vector<std::string> peers;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelaySettings, model, upstream, upstream_ca, key_file, key_command, ledger, caps,
                                   listen, secret_file, peers)

// The control routes are POSTs of JSON with the relay's secret as the bearer token. Each can be repeated.
//
//   describe  {}                {"format", "model", "key_source", "upstream", "replay_sha256"}
//   open      TrialGrant        {}, or 402 if the trial's caps are not available
//   status    {"trial"}         {"exhausted", "open_calls"}
//   close     {"trial"}         {"used", "exhausted", "refused", "records"}
//   tally     {"run", "close"}  {"used"}, of all the run's trials; with "close", those that are open are closed
inline constexpr std::string_view kControlPath = "/proctor/v1/";
inline constexpr int kControlFormat = 1;
inline constexpr size_t kIdBytes = 16;  // Of a run or a trial, which are written in hexadecimal.

struct TrialGrant {
  std::string run;
  Amounts run_caps;
  std::string trial;
  Amounts caps;
  std::string token_sha256;
  int64_t seconds = 0;  // After these the token is dead, even if nobody closes the trial.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialGrant, run, run_caps, trial, caps, token_sha256, seconds)

}  // namespace proctor
