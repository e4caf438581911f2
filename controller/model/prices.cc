#include "controller/model/prices.h"

#include <charconv>
#include <map>

#include "common/base/install.h"
#include "common/base/text.h"
#include "common/model/api.h"
#include "controller/tasks/toml_config.h"

namespace proctor {
namespace {

using PriceTable = std::map<std::string, Model>;

// Empty if it is a good name for a model that has a price.
std::string NameProblem(const std::string& full) {
  const size_t slash = full.find('/');
  if (slash == std::string::npos || slash + 1 == full.size()) return "a model is named PROVIDER/NAME, or replay/FILE";
  const std::string provider = full.substr(0, slash);
  const std::string name = full.substr(slash + 1);
  if (FindProvider(provider) == nullptr) {
    return fmt::format("unknown provider '{}'{}", provider,
                       Suggest(provider, {"openai", "anthropic", "gemini", "replay"}));
  }
  // Gemini's goes into a URL.
  const std::string_view marks = provider == "gemini" ? "-._" : "-._/:@+";
  const auto plain = [&](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string::npos;
  };
  if (name.size() > 200 || !std::ranges::all_of(name, plain))
    return fmt::format("a model's name may have letters, digits and {}", marks);
  for (const char* sign : {"-search-preview", "-search-api", "deep-research"}) {
    if (name.find(sign) != std::string::npos) return "this model searches the web by itself, so it is refused";
  }
  return "";
}

Model Named(const std::string& full) {
  Model model;
  model.provider = full.substr(0, full.find('/'));
  model.name = full.substr(full.find('/') + 1);
  const Provider* provider = FindProvider(model.provider);
  model.api = NameOf(provider != nullptr ? provider->api : Api::kChat);
  return model;
}

// Where a price says nothing about caching, we assume no discount and the provider's usual surcharges.
Rates PlainRates(const std::string& provider, int64_t input, int64_t output) {
  const int64_t write = provider == "gemini" ? input : (input * 5 + 3) / 4;
  return {input, input, std::min(write, kMaxRate), std::min(provider == "anthropic" ? 2 * input : 0, kMaxRate), output};
}

Rates ReadRates(const Node& table, const std::string& provider) {
  Rates rates =
      PlainRates(provider, ReadMillionths(table.Get("input"), kMaxRate), ReadMillionths(table.Get("output"), kMaxRate));
  for (const auto& [key, rate] :
       {std::pair{"cache_read", &rates.cache_read}, std::pair{"cache_write", &rates.cache_write},
        std::pair{"cache_write_1h", &rates.cache_write_1h}}) {
    if (const Node* node = table.Find(key)) *rate = ReadMillionths(*node, kMaxRate);
  }
  return rates;
}

Model ReadEntry(const Node& entry) {
  const std::string full = CanonicalModelName(entry.key);
  if (const std::string problem = NameProblem(full); !problem.empty()) entry.Reject(problem);
  entry.AllowKeys({"input", "output", "cache_read", "cache_write", "cache_write_1h", "long", "context_tokens",
                   "default_output_tokens", "api", "chat_cap_field", "has_tiers"});
  Model model = Named(full);
  model.price.rates = ReadRates(entry, model.provider);
  if (const Node* tier = entry.Find("long")) {
    tier->AllowKeys({"above_tokens", "input", "output", "cache_read", "cache_write", "cache_write_1h"});
    model.price.long_above_tokens = tier->Get("above_tokens").Integer(1, kMaxTokensOfACall);
    model.price.long_rates = ReadRates(*tier, model.provider);
  }
  if (const Node* node = entry.Find("context_tokens")) model.context_tokens = node->Integer(1, kMaxTokensOfACall);
  if (const Node* node = entry.Find("default_output_tokens"))
    model.default_output_tokens = node->Integer(1, kMaxTokensOfACall);
  if (const Node* node = entry.Find("chat_cap_field"))
    model.chat_cap_field = node->OneOf({"max_completion_tokens", "max_tokens"});
  if (const Node* node = entry.Find("has_tiers")) model.has_tiers = node->Bool();
  if (const Node* node = entry.Find("api")) {
    model.api =
        model.provider == "openai" ? node->OneOf({"openai-chat", "openai-responses"}) : node->OneOf({model.api});
  }
  return model;
}

void ReadPriceTable(const std::filesystem::path& file, PriceTable& table) {
  const Node root = ParseTomlConfig(ReadConfigFile(file), file);
  root.CheckFormat();
  root.AllowKeys({"format", "models"});
  for (const Node& entry : root.Get("models").Members()) table[CanonicalModelName(entry.key)] = ReadEntry(entry);
}

Price StatedPrice(const std::string& text, const std::string& provider) {
  const std::vector<std::string> parts = Split(text, ',');
  const std::optional<int64_t> input = ParseMillionths(parts.front());
  const std::optional<int64_t> output = ParseMillionths(parts.back());
  if (parts.size() != 2 || !input || !output || std::max(*input, *output) > kMaxRate) {
    Reject("--price: '{}' is not INPUT,OUTPUT in dollars per million tokens, as in 1.25,10", text);
  }
  return {PlainRates(provider, *input, *output)};
}

Model ResolveModel(const ModelOptions& options) {
  const std::string full = CanonicalModelName(options.model);
  if (full.starts_with("replay/") && full.size() > kReplay.size() + 1) return Named(full);
  if (const std::string problem = NameProblem(full); !problem.empty()) Reject("--model {}: {}", full, problem);
  PriceTable table;
  ReadPriceTable(RelayDataDir() / "prices.toml", table);
  if (!options.prices_file.empty()) ReadPriceTable(options.prices_file, table);
  Model model = table.contains(full) ? table.at(full) : Named(full);
  if (!options.price.empty()) {
    model.price = StatedPrice(options.price, model.provider);
  } else if (!table.contains(full)) {
    std::vector<std::string> known;
    for (const auto& [name, entry] : table) {
      if (entry.provider == model.provider) known.push_back(name);
    }
    Reject(
        "no price is known for {}, so no budget can hold: state it with --price INPUT,OUTPUT (dollars per million "
        "tokens) or --prices FILE{}",
        full, Suggest(full, known));
  }
  if (!model.has_tiers && options.relay.upstream.empty()) Reject("{}: has_tiers = false needs --upstream", full);
  return model;
}

}  // namespace

std::string CanonicalModelName(const std::string& name) {
  return name.starts_with("google/") ? "gemini" + name.substr(name.find('/')) : name;
}

int64_t ReadMillionths(const Node& node, int64_t max) {
  std::string text;
  if (std::holds_alternative<std::string>(node.value)) {
    text = node.String();
  } else {  // The shortest digits that give this double are the ones that the user wrote.
    std::array<char, 400> digits{};
    const double number = node.Number(0, static_cast<double>(max) / 1e6);
    text.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr);
  }
  const std::optional<int64_t> value = ParseMillionths(text);
  if (!value || *value > max) {
    node.Reject(fmt::format("'{}' must be a number of dollars up to {}, with no more than six decimals", node.key,
                            Dollars(max)));
  }
  return *value;
}

RelaySettings ResolveSettings(const ModelOptions& options) {
  RelaySettings settings = options.relay;
  settings.model = ResolveModel(options);
  // One provider's key must not go to another.
  if (!options.key_file_provider.empty() && options.key_file_provider != settings.model.provider)
    settings.key_file.clear();
  return settings;
}

}  // namespace proctor
