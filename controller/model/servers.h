#pragma once

#include "controller/model/options.h"

// From the operator's flags to each model's price, server and key.
namespace proctor {

// What the earlier invocations of a run recorded.
struct PastModels {
  std::vector<Model> models;
  bool finished = false;  // Then none will be called.
};

// One for each of `names`, which are canonical, and then for each further side model. Throws an InputError.
std::vector<ModelSettings> ResolveModels(const ModelOptions& options, const std::vector<std::string>& names,
                                         const PastModels& past = {});

// In UTC, as YYYY-MM-DD.
std::string DayFromNow(int days);

}  // namespace proctor
