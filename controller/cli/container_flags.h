#pragma once

#include <CLI/CLI.hpp>

#include "controller/cli/options.h"

// The flags for tasks that have images.
namespace proctor {

// --env and --verifier.
void AddContainerFlags(CLI::App& command, Options& options);
// Those that only `prepare` has.
void AddPrepareFlags(CLI::App& command, Options& options);

}  // namespace proctor
