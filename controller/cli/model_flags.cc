#include "controller/cli/model_flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "common/base/error.h"
#include "common/model/api.h"
#include "common/text/text.h"
#include "controller/model/prices.h"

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

// Empty would mean "not given", and so perhaps another key or another host than was meant.
std::string RefuseEmpty(const std::string& text) { return text.empty() ? "it is empty" : ""; }

CLI::Option* AddText(CLI::App& command, const char* flag, const char* type, std::string& value, const char* help) {
  return command.add_option(flag, value, help)->type_name(type)->group(kModelGroup)->check(RefuseEmpty);
}

// Each use takes one word, so that it swallows no task.
CLI::Option* AddRepeatable(CLI::App& command, const char* flag, const std::string& type, const char* help,
                           const std::function<void(const std::vector<std::string>&)>& take) {
  return command.add_option_function<std::vector<std::string>>(flag, take, help)
      ->allow_extra_args(false)
      ->type_name(type)
      ->group(kModelGroup)
      ->check(RefuseEmpty);
}

// Splits off "PROVIDER=" or "PROVIDER/NAME=". Anything else before a '=' is a part of the value, as in a shell line.
std::pair<std::string, std::string> SplitScope(const std::string& word) {
  const size_t mark = word.find('=');
  const std::string written = word.substr(0, mark);
  const std::string scope = written == "google" ? "gemini" : CanonicalModelName(written);
  if (mark == std::string::npos || FindProvider(Split(scope, '/').front()) == nullptr ||
      scope.find(' ') != std::string::npos) {
    return {"", word};
  }
  return {scope, word.substr(mark + 1)};
}

struct ServerFlag {
  const char* name;
  const char* type;
  const char* help;
  void (*set)(ServerOptions& server, const std::string& value);
  const char* slot = nullptr;  // A scope may have only one flag with the same slot.
};

template <std::string ServerOptions::*kMember>
void SetText(ServerOptions& server, const std::string& value) {
  server.*kMember = value;
}

void SetKeyCommand(ServerOptions& server, const std::string& value) {
  server.key_command = value;
  server.key_file.clear();  // That of proctor.toml.
}

void SetCapField(ServerOptions& server, const std::string& value) {
  if (value != "max_tokens" && value != "max_completion_tokens")
    Reject("--chat-cap-field: '{}' is neither max_tokens nor max_completion_tokens", value);
  server.chat_cap_field = value;
}

// A refusal names "messages[3].name", and the rule is for every message.
template <std::set<std::string> FieldRules::*kMember>
void AddFieldName(ServerOptions& server, const std::string& value) {
  std::string name;
  for (const std::string& step : Split(value, '.')) name += "." + step.substr(0, step.find('['));
  (server.fields.*kMember).insert(name.substr(1));
}

void AddFieldValue(ServerOptions& server, const std::string& value) {
  const size_t mark = value.find('=');
  const Json parsed = Json::parse(value.substr(mark + 1), nullptr, /*allow_exceptions=*/false);
  if (mark == 0 || mark == std::string::npos || parsed.is_discarded())
    Reject("--add-field '{}': expected NAME=JSON, in which a string has double quotes", Printable(value, 100));
  server.fields.add[value.substr(0, mark)] = parsed;
}

constexpr std::array<ServerFlag, 10> kServerFlags = {{
    {"--key-file", "FILE", "The provider's key, in a file that only you can read", SetText<&ServerOptions::key_file>,
     "key"},
    {"--key-command", "LINE", "A shell line that prints the key", SetKeyCommand, "key"},
    {"--upstream", "URL", "A compatible server in place of the provider's", SetText<&ServerOptions::upstream>,
     "server"},
    {"--upstream-ca", "FILE", "Trust only these certificates", SetText<&ServerOptions::upstream_ca>,
     "file of certificates"},
    {"--upstream-proxy", "URL", "An HTTP proxy that leads to the server", SetText<&ServerOptions::upstream_proxy>,
     "proxy"},
    {"--price", "IN,OUT", "Dollars per million input and output tokens", SetText<&ServerOptions::price>, "price"},
    {"--chat-cap-field", "NAME", "max_tokens, for a server that ignores max_completion_tokens", SetCapField,
     "name for the cap"},
    {"--pass-field", "NAME", "Forward this field of a request, which the relay does not know",
     AddFieldName<&FieldRules::pass>},
    {"--drop-field", "NAME", "Leave this field out of each request", AddFieldName<&FieldRules::drop>},
    {"--add-field", "NAME=JSON", "Put this field into each request", AddFieldValue},
}};

// Returns those that only a relay's owner can set.
std::vector<CLI::Option*> AddProviderFlags(CLI::App& command, ModelOptions& options) {
  std::vector<CLI::Option*> owners;
  const auto filled = std::make_shared<std::set<std::pair<std::string, std::string>>>();
  for (const ServerFlag& flag : kServerFlags) {
    const auto take = [&options, &flag, filled](const std::vector<std::string>& words) {
      for (const std::string& word : words) {
        const auto [scope, value] = SplitScope(word);
        if (value.empty()) Reject("{} {}: it is empty", flag.name, word);
        if (flag.slot != nullptr && !filled->emplace(flag.slot, scope).second)
          Reject("{}: a {} is given twice{}", flag.name, flag.slot, scope.empty() ? "" : " for " + scope);
        flag.set(scope.empty() ? options.relay : options.scoped[scope], value);
        if (scope.empty() && flag.name == std::string_view("--key-file")) options.key_file_provider.clear();
      }
    };
    owners.push_back(AddRepeatable(command, flag.name, fmt::format("[FOR=]{}", flag.type), flag.help, take));
  }
  owners.push_back(AddText(command, "--prices", "FILE", options.prices_file, "Further entries for the price table"));
  owners.push_back(AddRepeatable(command, "--side-model", "PROVIDER/NAME",
                                 "A further model that an agent may call, under the same budget",
                                 [&options](const std::vector<std::string>& names) { options.side_models = names; }));
  return owners;
}

void ReadModeModels(const std::vector<std::string>& words, ModelOptions& options) {
  for (const std::string& word : words) {
    const size_t mark = word.find('=');
    if (mark == 0 || mark == std::string::npos || mark + 1 == word.size())
      Reject("--mode-model '{}': expected LABEL=PROVIDER/NAME", Printable(word, 100));
    options.mode_models.emplace_back(word.substr(0, mark), word.substr(mark + 1));
  }
}

}  // namespace

void AddRunModelFlags(CLI::App& command, ModelOptions& options) {
  AddText(command, "--model", "PROVIDER/NAME", options.model,
          "openai/, anthropic/ or gemini/ and a name; or replay/FILE");
  AddRepeatable(command, "--mode-model", "LABEL=PROVIDER/NAME", "A model for one mode; --model is for the others",
                [&options](const std::vector<std::string>& words) { ReadModeModels(words, options); });
  const std::vector<CLI::Option*> owners = AddProviderFlags(command, options);
  command.add_flag("--map-models", options.map_models, "Send an agent's calls to any other model to the trial's")
      ->group(kModelGroup);
  CLI::Option* shared = AddText(command, "--relay", "HOST:PORT", options.shared_relay, "Use a shared relay");
  CLI::Option* secret = AddText(command, "--relay-secret-file", "FILE", options.shared_secret_file, "Its secret");
  shared->needs(secret);
  secret->needs(shared);
  for (CLI::Option* option : owners) shared->excludes(option);
  AddCapFlags(command, "--", "the run", options.run_caps);
  AddCapFlags(command, "--trial-", "each trial", options.trial_caps);
}

void AddRelayFlags(CLI::App& command, ModelOptions& options) {
  RelaySettings& relay = options.listener;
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
  AddRepeatable(command, "--model", "PROVIDER/NAME", "A model to serve; the first is for runs that name none",
                [&options](const std::vector<std::string>& names) { options.served_models = names; });
  AddProviderFlags(command, options);
  AddCapFlags(command, "--", "all that the ledger records", options.run_caps);
}

}  // namespace proctor
