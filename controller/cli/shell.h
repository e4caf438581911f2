#pragma once

#include "controller/cli/options.h"

namespace CLI {
class App;
}

namespace proctor {

CLI::App& AddShellCommand(CLI::App& app, Options& options);
// For `proctor shell`: takes what follows `--` as it is, where CLI11 would read "[a,b]" as a list. Returns the number
// of arguments that are left.
int TakeShellCommand(int argc, char** argv, Options& options);

}  // namespace proctor
