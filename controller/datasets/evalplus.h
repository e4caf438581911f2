#pragma once

#include "backends/backend.h"

namespace proctor {

// For HumanEval+. The expected values come from running each canonical solution in a sandbox.
size_t ImportEvalPlus(const std::filesystem::path& file, const std::filesystem::path& out, Backend& backend,
                      double time_scale);

}  // namespace proctor
