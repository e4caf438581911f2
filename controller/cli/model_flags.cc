#include "controller/cli/model_flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "common/base/error.h"

namespace proctor {
namespace {

constexpr const char* kModelGroup = "Model";
constexpr const char* kBudgetGroup = "Budget";

int64_t ParseCap(const std::string& flag, size_t dimension, const std::string& text) {
  if (dimension == kMoney) {
    const std::optional<int64_t> value = ParseMillionths(text);
    if (!value) Reject("{}: '{}' is not a number of dollars with at most six decimals, such as 2.50", flag, text);
    return *value;
  }
  const int64_t most = flag == "--trial-max-calls" ? kMaxTrialCalls : kMaxAmount;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || value < 0 || value > most) {
    Reject("{}: '{}' is not a whole number from 0 to {}", flag, text, most);
  }
  return value;
}

void AddCapFlags(CLI::App& command, const char* prefix, const char* whose, CapOptions& caps) {
  constexpr std::array kWhat = {"calls", "input tokens", "output tokens", "US dollars"};
  for (size_t i = 0; i < caps.size(); ++i) {
    const std::string flag = prefix + std::string(kCapNames.at(i));
    const auto read = [&caps, flag, i](const std::string& text) { caps.at(i) = ParseCap(flag, i, text); };
    command.add_option_function<std::string>(flag, read, fmt::format("The most {} for {}", kWhat.at(i), whose))
        ->type_name(i == kMoney ? "X" : "N")
        ->group(kBudgetGroup);
  }
}

CLI::Option* AddText(CLI::App& command, const char* flag, const char* type, std::string& value, const char* help) {
  // Empty would mean "not given", and so perhaps another key or another host than was meant.
  const auto filled = [](const std::string& text) { return text.empty() ? "it is empty" : ""; };
  return command.add_option(flag, value, help)->type_name(type)->group(kModelGroup)->check(filled);
}

// Returns those that only a relay's owner can set.
std::vector<CLI::Option*> AddProviderFlags(CLI::App& command, ModelOptions& options) {
  RelaySettings& relay = options.relay;
  AddText(command, "--model", "PROVIDER/NAME", options.model,
          "openai/, anthropic/ or gemini/ and a name; or replay/FILE");
  CLI::Option* file =
      AddText(command, "--key-file", "FILE", relay.key_file, "The provider's key, in a file that only you can read")
          ->each([&options](const std::string&) { options.key_file_provider.clear(); });
  return {file,
          AddText(command, "--key-command", "LINE", relay.key_command, "A shell line that prints the key")
              ->excludes(file)
              ->each([&relay](const std::string&) { relay.key_file.clear(); }),
          AddText(command, "--upstream", "URL", relay.upstream, "A compatible server in place of the provider's"),
          AddText(command, "--upstream-ca", "FILE", relay.upstream_ca, "Trust only these certificates"),
          AddText(command, "--price", "IN,OUT", options.price, "Dollars per million input and output tokens"),
          AddText(command, "--prices", "FILE", options.prices_file, "Further entries for the price table")};
}

}  // namespace

void AddRunModelFlags(CLI::App& command, ModelOptions& options) {
  const std::vector<CLI::Option*> owners = AddProviderFlags(command, options);
  CLI::Option* shared = AddText(command, "--relay", "HOST:PORT", options.shared_relay, "Use a shared relay");
  CLI::Option* secret = AddText(command, "--relay-secret-file", "FILE", options.shared_secret_file, "Its secret");
  shared->needs(secret);
  secret->needs(shared);
  for (CLI::Option* option : owners) shared->excludes(option);
  AddCapFlags(command, "--", "the run", options.run_caps);
  AddCapFlags(command, "--trial-", "each trial", options.trial_caps);
}

void AddRelayFlags(CLI::App& command, ModelOptions& options) {
  RelaySettings& relay = options.relay;
  command.add_option("--listen", relay.listen, "The default is 127.0.0.1:8402")->type_name("HOST:PORT");
  command.add_option("--allow", relay.peers, "Who may connect; the default is this machine")
      ->type_name("IP[/BITS]")
      ->delimiter(',');
  command.add_option("--secret-file", relay.secret_file, "What controllers must show; made if missing")
      ->type_name("FILE")
      ->required();
  command.add_option("--ledger", relay.ledger, "Where spending is kept; made if missing")
      ->type_name("FILE")
      ->required();
  AddProviderFlags(command, options);
  AddCapFlags(command, "--", "all that the ledger records", options.run_caps);
}

}  // namespace proctor
