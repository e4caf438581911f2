#pragma once

#include <string>
#include <utility>
#include <vector>

namespace proctor {

// Lines of about 110 columns. The first starts with `prefix`, and the others with `next_prefix`.
inline std::string Wrapped(const std::string& prefix, const std::vector<std::string>& words,
                           const std::string& next_prefix) {
  constexpr size_t kWidth = 110;
  std::string text;
  std::string line;
  const auto flush = [&] { text += (text.empty() ? prefix : next_prefix) + std::exchange(line, "") + "\n"; };
  for (const std::string& word : words) {
    if (!line.empty() && prefix.size() + line.size() + word.size() >= kWidth) flush();
    line += (line.empty() ? "" : " ") + word;
  }
  if (!line.empty()) flush();
  return text;
}

}  // namespace proctor
