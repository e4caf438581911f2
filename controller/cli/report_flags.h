#pragma once

#include <CLI/App.hpp>

#include "controller/cli/options.h"

namespace proctor {

void AddPubkeyFlag(CLI::App& command, Options& options);
void AddReportCommand(CLI::App& app, Options& options);
void AddShowCommand(CLI::App& app, Options& options);
void AddColorFlag(CLI::App& command, Options& options);
void AddTrajectoryCommand(CLI::App& app, Options& options);
// Those of a report, where --pubkey may be given several times.
std::vector<std::string> PubkeyFiles(const Options& options);

}  // namespace proctor
