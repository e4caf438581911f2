#include "controller/model/prices.h"

#include <charconv>
#include <ctime>

#include "common/base/install.h"
#include "common/host/toml_config.h"
#include "common/model/api.h"
#include "common/text/text.h"

namespace proctor {
namespace {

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

std::string ReadDay(const Node& node) {
  const auto* text = std::get_if<std::string>(&node.value);
  std::tm day{};
  const char* end = text != nullptr && text->size() == 10 ? ::strptime(text->c_str(), "%F", &day) : nullptr;
  if (end == nullptr || *end != '\0') node.Reject("'shutdown' must be a day in quotes, as in \"2027-01-14\"");
  return *text;
}

Model ReadEntry(const Node& entry) {
  const std::string full = CanonicalModelName(entry.key);
  if (const std::string problem = NameProblem(full); !problem.empty()) entry.Reject(problem);
  entry.AllowKeys({"input", "output", "cache_read", "cache_write", "cache_write_1h", "long", "context_tokens",
                   "default_output_tokens", "api", "chat_cap_field", "has_tiers", "image_tokens", "shutdown"});
  Model model = Named(full);
  model.price.rates = ReadRates(entry, model.provider);
  if (const Node* tier = entry.Find("long")) {
    tier->AllowKeys({"above_tokens", "input", "output", "cache_read", "cache_write", "cache_write_1h"});
    model.price.long_above_tokens = tier->Get("above_tokens").Integer(1, kMaxTokensOfACall);
    model.price.long_rates = ReadRates(*tier, model.provider);
  }
  if (const Node* node = entry.Find("context_tokens")) model.context_tokens = node->Integer(1, kMaxTokensOfACall);
  if (const Node* node = entry.Find("image_tokens")) model.image_tokens = node->Integer(1, kMaxTokensOfACall);
  if (const Node* node = entry.Find("shutdown")) model.shutdown = ReadDay(*node);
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

}  // namespace

PriceTable ReadPriceTable(const std::filesystem::path& file) {
  PriceTable table;
  const Node root = ParseTomlConfig(ReadConfigFile(file), file);
  root.CheckFormat();
  root.AllowKeys({"format", "models"});
  for (const Node& entry : root.Get("models").Members()) table[CanonicalModelName(entry.key)] = ReadEntry(entry);
  return table;
}

PriceTable ShippedPrices() { return ReadPriceTable(RelayDataDir() / "prices.toml"); }

Price StatedPrice(const std::string& text, const std::string& provider) {
  const std::vector<std::string> parts = Split(text, ',');
  const std::optional<int64_t> input = ParseMillionths(parts.front());
  const std::optional<int64_t> output = ParseMillionths(parts.back());
  if (parts.size() != 2 || !input || !output || std::max(*input, *output) > kMaxRate) {
    Reject("--price: '{}' is not INPUT,OUTPUT in dollars per million tokens, as in 1.25,10", text);
  }
  return {PlainRates(provider, *input, *output)};
}

Model NamedModel(const std::string& full_name) {
  const bool replay = full_name.starts_with("replay/") && full_name.size() > kReplay.size() + 1;
  if (const std::string problem = replay ? "" : NameProblem(full_name); !problem.empty())
    Reject("the model '{}': {}", full_name, problem);
  return Named(full_name);
}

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

}  // namespace proctor
