#pragma once

#include <CLI/App.hpp>

#include "controller/model/options.h"

namespace proctor {

void AddRunModelFlags(CLI::App& command, ModelOptions& options);
void AddRelayFlags(CLI::App& command, ModelOptions& options);

}  // namespace proctor
