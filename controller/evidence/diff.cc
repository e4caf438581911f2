#include "controller/evidence/diff.h"

#include <dtl/dtl.hpp>
#include <sstream>

#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 20;
constexpr size_t kMaxLines = 10'000;  // The time can grow with its square.

std::optional<std::vector<std::string>> Lines(const std::string& text) {
  if (text.size() > kMaxBytes || text.find('\0') != std::string::npos || FindInvalidUtf8(text) != std::string::npos)
    return std::nullopt;
  std::vector<std::string> lines = Split(text, '\n');
  if (!lines.back().empty()) lines.back() += "\n\\ No newline at end of file";
  if (lines.back().empty()) lines.pop_back();
  return lines.size() <= kMaxLines ? std::optional(std::move(lines)) : std::nullopt;
}

}  // namespace

std::optional<std::string> UnifiedDiff(const std::string& before, const std::string& after) {
  const auto old_lines = Lines(before);
  const auto new_lines = Lines(after);
  if (!old_lines || !new_lines) return std::nullopt;
  dtl::Diff<std::string> diff(*old_lines, *new_lines);
  diff.compose();
  diff.composeUnifiedHunks();
  std::ostringstream hunks;
  diff.printUnifiedFormat(hunks);
  return hunks.str();
}

}  // namespace proctor
