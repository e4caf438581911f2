#pragma once

#include "common/config/node.h"

namespace CLI {
class App;
}

namespace proctor {

struct Options;

void AddSweepFlags(CLI::App& command, Options& options);
// From proctor.toml. Adds its keys to `known`.
void ReadSweepOptions(const Node& root, Options& options, std::vector<std::string>& known);

}  // namespace proctor
