#include "controller/model/servers.h"

#include <fmt/chrono.h>

#include <set>

#include "common/model/api.h"
#include "common/text/text.h"
#include "controller/model/prices.h"

namespace proctor {
namespace {

using ServerOption = std::string ServerOptions::*;

// The options for one model: its own, its provider's, and those for all.
class Scopes {
 public:
  Scopes(const ModelOptions& options, const Model& model)
      : own(Scope(options, model.FullName())), provider(Scope(options, model.provider)), all(options.relay) {}

  const std::string& Narrowest(ServerOption option) const {
    return !(own.*option).empty() ? own.*option : !(provider.*option).empty() ? provider.*option : all.*option;
  }

  FieldRules Fields() const {
    FieldRules rules;
    for (const ServerOptions* scope : {&all, &provider, &own}) {
      rules.pass.insert(scope->fields.pass.begin(), scope->fields.pass.end());
      rules.drop.insert(scope->fields.drop.begin(), scope->fields.drop.end());
      rules.add.update(scope->fields.add);
    }
    return rules;
  }

  ServerOptions own;
  ServerOptions provider;
  ServerOptions all;

 private:
  static ServerOptions Scope(const ModelOptions& options, const std::string& name) {
    return options.scoped.contains(name) ? options.scoped.at(name) : ServerOptions();
  }
};

bool HasKey(const ServerOptions& server) { return !server.key_file.empty() || !server.key_command.empty(); }

// A mistyped scope would send a model to its provider with the default key, and a missing one a key to a stranger.
void CheckScopes(const ModelOptions& options, const std::vector<ModelSettings>& models) {
  std::set<std::string> providers;
  std::vector<std::string> scopes;
  for (const ModelSettings& settings : models) {
    if (settings.model.provider == kReplay) continue;
    if (providers.insert(settings.model.provider).second) scopes.push_back(settings.model.provider);
    scopes.push_back(settings.model.FullName());
  }
  for (const auto& [scope, server] : options.scoped) {
    if (std::ranges::count(scopes, scope) == 0)
      Reject("a flag is for '{}', which is no model in use and no provider of one{}", scope, Suggest(scope, scopes));
  }
  const ServerOptions& all = options.relay;
  const char* flag = !all.upstream.empty()                                        ? "--upstream"
                     : !all.key_command.empty()                                   ? "--key-command"
                     : !all.key_file.empty() && options.key_file_provider.empty() ? "--key-file"
                                                                                  : nullptr;
  if (providers.size() > 1 && flag != nullptr) {
    Reject("{0}: the models are of {1}, so say whose it is, as in {0} {2}=...", flag,
           Join({providers.begin(), providers.end()}, " and "), *providers.begin());
  }
}

void FindServer(const ModelOptions& options, ModelSettings& settings) {
  Scopes scopes(options, settings.model);
  // One provider's key must not go to another.
  if (!options.key_file_provider.empty() && options.key_file_provider != settings.model.provider)
    scopes.all.key_file.clear();
  // Nor to a server that was named for one model, such as a local one that is compared with the provider's.
  settings.takes_providers_key = scopes.own.upstream.empty();
  const ServerOptions& keyed = HasKey(scopes.own) || !settings.takes_providers_key ? scopes.own
                               : HasKey(scopes.provider)                           ? scopes.provider
                                                                                   : scopes.all;
  settings.key_file = keyed.key_file;
  settings.key_command = keyed.key_command;
  settings.upstream = scopes.Narrowest(&ServerOptions::upstream);
  settings.upstream_ca = scopes.Narrowest(&ServerOptions::upstream_ca);
  settings.upstream_proxy = scopes.Narrowest(&ServerOptions::upstream_proxy);
}

bool IsNoDearer(const Price& price, const Price& other) {
  const auto at_length = [&](int64_t input) {
    const Rates& a = RatesFor(price, input);
    const Rates& b = RatesFor(other, input);
    return a.input <= b.input && a.output <= b.output && a.cache_read <= b.cache_read &&
           a.cache_write <= b.cache_write && a.cache_write_1h <= b.cache_write_1h;
  };
  return at_length(1) && at_length(price.long_above_tokens + 1) && at_length(other.long_above_tokens + 1);
}

// A run that began with an earlier release's table goes on with its entry, unless the cap would not hold with it.
void KeepRecordedEntry(const PastModels& past, Model& model) {
  const auto recorded = std::ranges::find(past.models, model.FullName(), &Model::FullName);
  if (recorded == past.models.end()) return;
  if (past.finished || IsNoDearer(model.price, recorded->price)) model.price = recorded->price;
  model.context_tokens = recorded->context_tokens;
  model.api = recorded->api;
}

PriceTable AllPrices(const ModelOptions& options, const PastModels& past) {
  PriceTable table = ShippedPrices();
  for (auto& [name, model] : table) KeepRecordedEntry(past, model);
  for (auto& [name, model] : options.prices_file.empty() ? PriceTable() : ReadPriceTable(options.prices_file))
    table[name] = std::move(model);
  return table;
}

// Among several models, a --price that names none is for those that have no other, if one server has them all. A local
// model's price of 0 would lift the cap from a provider's.
std::set<std::string> ModelsOfPlainPrice(const ModelOptions& options, const std::vector<ModelSettings*>& priced,
                                         const PriceTable& table) {
  std::set<std::string> names;
  if (options.relay.price.empty()) return names;
  std::set<std::string> servers;
  for (const ModelSettings* settings : priced) {
    const Scopes scopes(options, settings->model);
    const std::string name = settings->model.FullName();
    if (priced.size() > 1 && (table.contains(name) || !(scopes.own.price + scopes.provider.price).empty())) continue;
    names.insert(name);
    servers.insert(settings->model.provider + " " + settings->upstream);
  }
  if (servers.size() != 1) {
    Reject("--price: there are several models, so say whose it is, as in --price {}={}",
           priced.front()->model.FullName(), options.relay.price);
  }
  return names;
}

[[noreturn]] void RejectUnpriced(const Model& model, const PriceTable& table) {
  std::vector<std::string> known;
  for (const auto& [name, entry] : table) {
    if (entry.provider == model.provider && entry.shutdown.empty()) known.push_back(name);
  }
  Reject(
      "no price is known for {}, so no budget can hold: state it with --price INPUT,OUTPUT (dollars per million "
      "tokens) or --prices FILE{}",
      model.FullName(), Suggest(model.FullName(), known));
}

void FindTerms(const Scopes& scopes, const PriceTable& table, ModelSettings& settings) {
  Model& model = settings.model;
  const std::string& price = scopes.Narrowest(&ServerOptions::price);
  if (const auto entry = table.find(model.FullName()); entry != table.end()) {
    model = entry->second;
  } else if (price.empty()) {
    RejectUnpriced(model, table);
  }
  if (!price.empty()) model.price = StatedPrice(price, model.provider);
  if (!price.empty() || !settings.upstream.empty()) model.shutdown.clear();  // The operator knows better.
  if (const std::string& field = scopes.Narrowest(&ServerOptions::chat_cap_field); !field.empty())
    model.chat_cap_field = field;
  if (!model.has_tiers && settings.upstream.empty()) Reject("{}: has_tiers = false needs --upstream", model.FullName());
}

std::vector<ModelSettings> NameModels(const ModelOptions& options, const std::vector<std::string>& names) {
  std::vector<ModelSettings> models;
  const auto add = [&](const std::string& name) -> ModelSettings& {
    for (ModelSettings& known : models) {
      if (known.model.FullName() == name) return known;
    }
    models.emplace_back().model = NamedModel(name);
    return models.back();
  };
  for (const std::string& name : names) add(name);
  for (const std::string& name : options.side_models) {
    ModelSettings& side = add(CanonicalModelName(name));
    if (side.model.provider == kReplay) Reject("--side-model {}: a replay cannot be one", name);
    side.is_side = true;
  }
  return models;
}

}  // namespace

std::vector<ModelSettings> ResolveModels(const ModelOptions& options, const std::vector<std::string>& names,
                                         const PastModels& past) {
  std::vector<ModelSettings> models = NameModels(options, names);
  CheckScopes(options, models);
  std::vector<ModelSettings*> priced;
  for (ModelSettings& settings : models) {
    if (settings.model.provider != kReplay) FindServer(options, *priced.emplace_back(&settings));
  }
  if (!priced.empty()) {
    const bool key_is_given = HasKey(options.relay) && options.key_file_provider.empty();
    if (key_is_given && std::ranges::none_of(priced, &ModelSettings::takes_providers_key)) {
      Reject("a server for one model gets only a key that names the model, as in --key-file {}=FILE",
             priced.front()->model.FullName());
    }
    const PriceTable table = AllPrices(options, past);
    const std::set<std::string> plainly_priced = ModelsOfPlainPrice(options, priced, table);
    for (ModelSettings* settings : priced) {
      const Model& model = settings->model;
      Scopes scopes(options, model);
      if (!plainly_priced.contains(model.FullName())) scopes.all.price.clear();
      FindTerms(scopes, table, *settings);
      if (!past.finished && !model.shutdown.empty() && model.shutdown <= DayFromNow(0)) {
        Reject(
            "{} was shut down on {}; choose another model, or state its --price or --upstream if you can still call it",
            model.FullName(), model.shutdown);
      }
    }
  }
  for (ModelSettings& settings : models) settings.model.fields = Scopes(options, settings.model).Fields();
  return models;
}

std::string DayFromNow(int days) {
  return fmt::format("{:%F}", fmt::gmtime(std::time(nullptr) + std::time_t{days} * 24 * 3600));
}

}  // namespace proctor
