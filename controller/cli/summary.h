#pragma once

#include "common/base/json.h"

namespace proctor {

// A comparison of modes, for the terminal.
std::string FormatComparison(const Json& comparison);

}  // namespace proctor
