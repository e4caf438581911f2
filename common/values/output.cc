#include "common/values/output.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "common/text/text.h"
#include "common/values/value.h"

namespace proctor {
namespace {

std::string WithoutTrailingSpace(std::string_view text) {
  std::string trimmed;
  for (text = TrimRight(text); !text.empty();) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    trimmed += TrimRight(text.substr(0, end));
    trimmed += '\n';
    text.remove_prefix(end);
  }
  return trimmed;
}

// A word, or one character of space.
std::string_view TakeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, std::max<size_t>(text.find_first_of(" \t\r\n"), 1));
  text.remove_prefix(word.size());
  return word;
}

// A whole number stays exact, however long it is.
std::optional<Value> DecimalNumber(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const std::string_view digits = word.substr(word.starts_with('-') ? 1 : 0);
  if (!digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos) {
    return Value{Value::Kind::kInt, mpz_class(std::string(word), 10)};
  }
  double real = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), real);
  if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(real)) return std::nullopt;
  return Value{Value::Kind::kFloat, real};
}

bool SameWords(std::string_view expected, std::string_view actual, double tolerance) {
  while (!expected.empty() && !actual.empty()) {
    const std::string_view wanted = TakeWord(expected);
    const std::string_view given = TakeWord(actual);
    if (wanted == given) continue;
    const std::optional<Value> a = DecimalNumber(wanted);
    const std::optional<Value> b = DecimalNumber(given);
    if (!a || !b || !Equal(*a, *b, tolerance)) return false;
  }
  return expected.empty() && actual.empty();
}

}  // namespace

bool SameOutput(std::string_view expected, std::string_view actual, double tolerance) {
  const std::string wanted = WithoutTrailingSpace(expected);
  const std::string given = WithoutTrailingSpace(actual);
  return wanted == given || (tolerance > 0 && SameWords(wanted, given, tolerance));
}

}  // namespace proctor
