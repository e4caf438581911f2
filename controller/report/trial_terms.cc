#include "controller/report/trial_terms.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/report/markup.h"
#include "relay/client/money.h"

namespace proctor {
namespace {

using TermValues = std::map<std::string, std::string>;

void AddPolicyTerms(const Json& policies, TermValues& terms) {
  for (const auto& [role, policy] : policies.items()) {
    terms[fmt::format("The {}'s policy", role)] = TextOf(policy, "sha256").substr(0, kShownHashDigits);
    terms[fmt::format("The {}'s on_violation", role)] = TextOf(policy, "on_violation");
    for (const auto& limit : policy.at("limits").items())
      terms[fmt::format("The {}'s limit {}", role, limit.key())] = DumpJson(limit.value());
  }
}

void AddBudgetTerms(const Json& usage, TermValues& terms) {
  for (const auto& [key, whose] : {std::pair{"caps", "A trial's"}, std::pair{"run_caps", "The run's"}}) {
    const auto caps = usage.at(key).get<Amounts>();
    terms[fmt::format("{} budget", whose)] = Dollars(caps.micro_usd);
    for (const Dimension& dimension : kDimensions) {
      if (dimension.member != &Amounts::micro_usd)
        terms[fmt::format("{} cap on {}", whose, dimension.name)] = std::to_string(caps.*dimension.member);
    }
  }
  // Two models are expected to differ in these. One model is not.
  const std::string model = TextOf(usage, "model");
  const auto rates = usage.at("price").at("rates").get<Rates>();
  terms["The price of " + model] = fmt::format("{} in and {} out", Dollars(rates.input), Dollars(rates.output));
  terms["What answered for " + model] = Join(usage.value("answered_by", std::vector<std::string>()), ", then ");
  terms["The server of " + model] = TextOf(usage, "upstream");
  terms["The script of " + model] = TextOf(usage, "replay_sha256").substr(0, kShownHashDigits);
}

}  // namespace

std::map<std::string, std::string> TrialTerms(const StoredTrial& trial) {
  const Json& summary = trial.summary;
  TermValues terms = {{"The time scale", TextOf(summary, "time_scale")},
                      {"The isolation", TextOf(summary, "isolation")},
                      {"The accelerator", TextOf(summary.value("machine", Json()), "accelerator")},
                      {"Proctor's version", TextOf(summary, "proctor_version")}};
  trial.Interpret([&] {
    AddPolicyTerms(summary.at("policies"), terms);
    const Json libraries = summary.value("libraries", Json::object());
    for (const auto& [kind, installed] : libraries.items())
      terms[fmt::format("The set of {} libraries", kind)] = TextOf(installed, "sha256").substr(0, kShownHashDigits);
    if (summary.contains("model")) AddBudgetTerms(trial.Read("usage.json"), terms);
  });
  std::erase_if(terms, [](const auto& term) { return term.second.empty(); });
  return terms;
}

}  // namespace proctor
