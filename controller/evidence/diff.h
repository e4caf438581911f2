#pragma once

#include <optional>
#include <string>

namespace proctor {

// The hunks of a unified diff. Nullopt unless both are text of a size that is quick to compare.
std::optional<std::string> UnifiedDiff(const std::string& before, const std::string& after);

}  // namespace proctor
