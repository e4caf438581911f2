#pragma once

#include <CLI/App.hpp>

#include "controller/cli/options.h"

namespace proctor {

CLI::App& AddImportGitCommand(CLI::App& import, Options& options);

}  // namespace proctor
