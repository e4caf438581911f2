#include "common/base/strings.h"

#include <algorithm>

namespace proctor {

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (;;) {
    const size_t end = text.find(separator);
    pieces.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string_view TrimRight(std::string_view text) { return text.substr(0, text.find_last_not_of(" \t\r\n\f\v") + 1); }

bool IsWithin(std::string_view path, std::string_view ancestor) {
  return path.starts_with(ancestor) &&
         (path.size() == ancestor.size() || ancestor.ends_with('/') || path[ancestor.size()] == '/');
}

bool IsPlainRelativePath(std::string_view path) {
  return path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(Split(path, '/'),
                              [](const std::string& part) { return part.empty() || part == "." || part == ".."; });
}

}  // namespace proctor
