#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace proctor {

using Row = std::vector<std::string>;

// Cells may hold anybody's text.
std::string FormatTable(const std::vector<Row>& rows);

// Results go to standard output at once, so that a reader sees each trial as it ends.
void PrintResult(std::string_view text);

}  // namespace proctor
