#pragma once

#include <string>

#include "common/text/json.h"

// Violations in words, for the terminal and the report. Each is one line, with no control character.
namespace proctor {

std::string DescribeEvent(const Json& event);
// Of a result line's "violations". Empty if there are none.
std::string ViolationNames(const Json& violations);

}  // namespace proctor
