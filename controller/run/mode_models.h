#pragma once

#include "controller/run/plan.h"

// Which mode has which model, and what a run's spec says of them.
namespace proctor {

// For each mode that may call a model. Throws an InputError.
ModeModels AssignModels(const ModelOptions& options, const Plan& plan);

// The field "model": one model's or, if the modes differ, one for each under "modes".
Json ModelSpec(const ModelAccess& access);
std::vector<Model> ModelsInSpec(const Json& model_spec);

}  // namespace proctor
