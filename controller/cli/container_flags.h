#pragma once

#include <CLI/CLI.hpp>

#include "controller/cli/options.h"

// The flags for tasks that have images.
namespace proctor {

void AddEnvFlag(CLI::App& command, Options& options);
// That and --verifier.
void AddContainerFlags(CLI::App& command, Options& options);
// Those that only `prepare` has.
void AddPrepareFlags(CLI::App& command, Options& options);

}  // namespace proctor
