#include "controller/tasks/compose_text.h"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "common/text/text.h"

namespace proctor::containers {
namespace {

constexpr std::string_view kNameLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

// `body` is what stands between the braces.
std::string FillVariable(std::string_view body, const Variables& values) {
  const std::string name(body.substr(0, body.find_first_not_of(kNameLetters)));
  const std::string_view rest = body.substr(name.size());
  const bool has_default = rest.starts_with(":-") || rest.starts_with('-');
  if (name.empty() || (!rest.empty() && !has_default) || rest.find("${") != std::string_view::npos)
    throw std::invalid_argument(fmt::format("'${{{}}}' is not ${{NAME}} or ${{NAME:-DEFAULT}}", Printable(body, 100)));
  const auto found = values.find(name);
  if (found != values.end() && !(found->second.empty() && rest.starts_with(':'))) return found->second;
  if (has_default) return std::string(rest.substr(rest.find('-') + 1));
  throw std::invalid_argument(fmt::format("${{{0}}} has no value and no default; pass --env {0}=VALUE", name));
}

}  // namespace

std::string Interpolate(std::string_view text, const Variables& values) {
  std::string filled;
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    filled += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    const std::string_view name = text.substr(0, text.find_first_not_of(kNameLetters));
    if (text.starts_with('{')) {
      const size_t end = text.find('}');
      if (end == std::string_view::npos) throw std::invalid_argument("a '${' is not closed");
      filled += FillVariable(text.substr(1, end - 1), values);
      text.remove_prefix(end + 1);
    } else if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) {
      filled += '$';
      text.remove_prefix(text.starts_with('$') ? 1 : 0);
    } else {
      filled += FillVariable(name, values);
      text.remove_prefix(name.size());
    }
  }
  return filled.append(text);
}

Words SplitWords(std::string_view line) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += line[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) throw std::invalid_argument("a quotation is not closed");
  return words;
}

double ParseDuration(std::string_view text) {
  static const std::map<std::string_view, double> units = {
      {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  constexpr std::string_view kDigits = "0123456789.";
  double seconds = 0;
  std::string_view rest = text;
  do {
    const std::string_view number = rest.substr(0, rest.find_first_not_of(kDigits));
    rest.remove_prefix(number.size());
    const std::string_view unit = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(unit.size());
    double amount = 0;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), amount);
    if (error != std::errc() || end != number.data() + number.size() || number.size() > 12 || !units.contains(unit))
      throw std::invalid_argument(fmt::format("'{}' is not a time such as 1m30s", Printable(text, 100)));
    seconds += amount * units.at(unit);
  } while (!rest.empty());
  return seconds;
}

}  // namespace proctor::containers
