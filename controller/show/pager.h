#pragma once

#include <string_view>

namespace proctor {

// Prints a result. On a terminal it goes through $PROCTOR_PAGER, $PAGER or `less`, by git's rules.
void PrintThroughPager(std::string_view text);

}  // namespace proctor
