#pragma once

#include "controller/cli/options.h"

namespace proctor {

// Lays the flags over `options`, and returns the command, such as "run" or "hold list". Empty if there is no more to
// do, as after --help. Throws an InputError.
std::string ParseCommandLine(int argc, char** argv, Options& options);

}  // namespace proctor
