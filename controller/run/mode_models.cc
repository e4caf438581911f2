#include "controller/run/mode_models.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/model/prices.h"

namespace proctor {
namespace {

// Not where it is served: a server that was started again may have another address. What an earlier release did not
// record is left out unless the operator set it, so that its runs can be resumed.
Json SpecOfOneModel(const Json& description) {
  const auto model = description.at("model").get<Model>();
  Json spec = model;
  spec.erase("image_tokens");
  spec.erase("shutdown");
  if (model.fields.empty()) spec.erase("fields");
  spec["replay_sha256"] = description.value("replay_sha256", Json());
  return spec;
}

}  // namespace

ModeModels AssignModels(const ModelOptions& options, const Plan& plan) {
  ModeModels models;
  for (const auto& [label, name] : options.mode_models) {
    const auto mode = std::ranges::find(plan.modes, label, &Mode::label);
    if (mode == plan.modes.end()) {
      std::vector<std::string> labels;
      std::ranges::transform(plan.modes, std::back_inserter(labels), &Mode::label);
      Reject("--mode-model: no mode has the label '{}'{}", Printable(label, 100), Suggest(label, labels));
    }
    if (!mode->agent.may_use_model) Reject("--mode-model {}: the agent '{}' calls no model", label, mode->agent.name);
    if (!models.emplace(label, CanonicalModelName(name)).second)
      Reject("--mode-model: the label '{}' is used twice", label);
  }
  if (!options.wanted() && !options.side_models.empty()) Reject("--side-model needs --model");
  for (const Mode& mode : plan.modes) {
    if (!plan.uses_model || !mode.agent.may_use_model || models.contains(mode.label)) continue;
    if (options.model.empty() && options.shared_relay.empty())
      Reject("the mode '{0}' has no model; give it --mode-model {0}=PROVIDER/NAME, or give --model", mode.label);
    models[mode.label] = CanonicalModelName(options.model);
  }
  return models;
}

Json ModelSpec(const ModelAccess& access) {
  Json modes;
  for (const auto& [label, description] : access.modes()) modes[label] = SpecOfOneModel(description);
  const bool alike = std::all_of(modes.begin(), modes.end(), [&](const Json& one) { return one == modes.front(); });
  Json spec = alike ? modes.front() : Json{{"modes", modes}};
  for (const Json& side : access.side_models())
    spec["side_models"][side.at("model").get<Model>().FullName()] = SpecOfOneModel(side);
  if (access.map_models()) spec["map_models"] = true;
  return spec;
}

std::vector<Model> ModelsInSpec(const Json& model_spec) {
  std::vector<Model> models;
  if (model_spec.contains("provider")) models.push_back(model_spec.get<Model>());
  for (const char* key : {"modes", "side_models"}) {
    if (!model_spec.contains(key)) continue;
    for (const Json& spec : model_spec[key]) models.push_back(spec.get<Model>());
  }
  return models;
}

}  // namespace proctor
