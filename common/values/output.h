#pragma once

#include <string_view>

namespace proctor {

// Whether a program printed what was expected, but for space at the end of a line or of the whole. With a `tolerance`,
// words that are decimal numbers may differ by that much.
bool SameOutput(std::string_view expected, std::string_view actual, double tolerance = 0);

}  // namespace proctor
