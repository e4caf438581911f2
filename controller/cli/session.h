#pragma once

#include <CLI/App.hpp>

#include "controller/cli/options.h"

namespace proctor {

CLI::App& AddSessionCommand(CLI::App& app, Options& options);

}  // namespace proctor
