// JSON libraries refuse integers past the range of a double and lone surrogates. Plain data has both.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "common/text/encoding.h"
#include "common/text/text.h"
#include "common/values/value.h"

namespace proctor {
namespace {

using Kind = Value::Kind;

bool IsHashable(const Value& value) {
  if (value.kind == Kind::kTuple) return std::ranges::all_of(value.items(), IsHashable);
  return value.kind != Kind::kList && value.kind != Kind::kDict;  // A set within a set stands for a frozenset.
}

void AppendCodePoint(std::string& text, uint32_t point) {
  const int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(tail == 0 ? point : (0xFF80U >> tail) | point >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F));
}

Value Integer(std::string_view digits, int base) {
  int64_t small = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), small, base).ec == std::errc()) {
    return {Kind::kInt, small};
  }
  return {Kind::kInt, mpz_class(std::string(digits), base)};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Value Whole() {
    if (text_.size() > kMaxValueText) Stop(fmt::format("longer than {} MiB", kMaxValueText >> 20));
    Value value = Any(0);
    SkipSpace();
    if (at_ != text_.size()) Stop("unexpected text after the value");
    return value;
  }

 private:
  [[noreturn]] void Stop(const std::string& cause) const { throw ValueError(at_, cause); }

  void SkipSpace() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool TakeHere(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  bool Take(std::string_view word) {
    SkipSpace();
    return TakeHere(word);
  }

  Value Any(size_t depth) {
    if (depth > kMaxValueDepth) Stop(fmt::format("nested deeper than {} levels", kMaxValueDepth));
    if (++parts_ > kMaxValueParts) Stop(fmt::format("more than {} values", kMaxValueParts));
    if (Take("\"")) return {Kind::kString, String()};
    if (TakeHere("[")) return List(depth);
    if (TakeHere("{")) return Object(depth);
    if (TakeHere("null")) return {};
    if (TakeHere("true")) return {Kind::kBool, int64_t{1}};
    if (TakeHere("false")) return {Kind::kBool, int64_t{0}};
    // Python's json module writes these three.
    if (TakeHere("NaN")) return SpecialFloat("nan");
    if (TakeHere("Infinity")) return SpecialFloat("inf");
    if (TakeHere("-Infinity")) return SpecialFloat("-inf");
    return Number();
  }

  void Digits(const char* complaint) {
    const size_t start = at_;
    while (at_ < text_.size() && text_[at_] >= '0' && text_[at_] <= '9') ++at_;
    if (at_ == start) Stop(at_ == text_.size() ? "unexpected end of the line" : complaint);
  }

  Value Number() {
    const size_t start = at_;
    TakeHere("-");
    if (!TakeHere("0")) Digits("expected a JSON value");
    const size_t whole_end = at_;
    if (TakeHere(".")) Digits("expected a digit");
    if (TakeHere("e") || TakeHere("E")) {
      if (!TakeHere("+")) TakeHere("-");
      Digits("expected a digit");
    }
    const std::string_view digits = text_.substr(start, at_ - start);
    if (at_ == whole_end) return Integer(digits, 10);
    return {Kind::kFloat, std::strtod(std::string(digits).c_str(), nullptr)};
  }

  uint32_t Hex4() {
    uint32_t unit = 0;
    const std::string_view digits = text_.substr(at_, 4);
    if (std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr - digits.data() != 4) {
      Stop("expected four hexadecimal digits");
    }
    at_ += 4;
    return unit;
  }

  uint32_t UnicodeEscape() {
    const uint32_t high = Hex4();
    const size_t after = at_;
    if (high >= 0xD800 && high < 0xDC00 && TakeHere("\\u")) {
      const uint32_t low = Hex4();
      if (low >= 0xDC00 && low < 0xE000) return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    }
    at_ = after;
    return high;
  }

  std::string String() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    std::string text;
    for (;;) {
      if (at_ == text_.size()) Stop("the string is not closed");
      const char next = text_[at_];
      if (static_cast<unsigned char>(next) < 0x20) Stop("a control character in a string must be escaped");
      ++at_;
      if (next == '"') return text;
      if (next != '\\') {
        text += next;
      } else if (TakeHere("u")) {
        AppendCodePoint(text, UnicodeEscape());
      } else {
        const size_t index = at_ < text_.size() ? kEscapes.find(text_[at_]) : std::string_view::npos;
        if (index == std::string_view::npos) Stop("unknown escape in a string");
        text += kMeanings[index];
        ++at_;
      }
    }
  }

  Value List(size_t depth) {
    Value::Items items;
    if (!Take("]")) {
      do {
        items.push_back(Any(depth + 1));
      } while (Take(","));
      if (!Take("]")) Stop("expected ',' or ']'");
    }
    return {Kind::kList, std::move(items)};
  }

  Value Object(size_t depth) {
    Value::Items items;
    if (Take("}")) return {Kind::kDict, std::move(items)};
    do {
      if (!Take("\"")) Stop("expected a key in double quotes");
      std::string key = String();
      if (!Take(":")) Stop("expected ':'");
      Value value = Any(depth + 1);
      if (key.starts_with('$')) {
        if (!items.empty() || !Take("}")) Stop("a key that starts with '$' must stand alone; use $dict for such keys");
        return Tagged(key, std::move(value));
      }
      items.push_back({Kind::kString, std::move(key)});
      items.push_back(std::move(value));
    } while (Take(","));
    if (!Take("}")) Stop("expected ',' or '}'");
    return {Kind::kDict, std::move(items)};
  }

  Value Tagged(const std::string& tag, Value content) const {
    if (tag == "$tuple" || tag == "$set" || tag == "$dict") {
      if (content.kind != Kind::kList) Stop(tag + " takes a list");
      auto& items = std::get<Value::Items>(content.data);
      if (tag == "$tuple") return {Kind::kTuple, std::move(items)};
      return tag == "$set" ? Set(std::move(items)) : Dict(std::move(items));
    }
    if (tag != "$bytes" && tag != "$float" && tag != "$int") {
      Stop(fmt::format("reserved key '{}'{}", Printable(tag, 40),
                       Suggest(tag, {"$tuple", "$set", "$dict", "$bytes", "$float", "$int"})));
    }
    if (content.kind != Kind::kString) Stop(tag + " takes a string");
    if (tag == "$int") return HexInteger(content.text());
    if (tag == "$float") return SpecialFloat(content.text());
    std::optional<std::string> bytes = Base64Decode(content.text());
    if (!bytes) Stop("$bytes takes padded base64");
    return {Kind::kBytes, std::move(*bytes)};
  }

  Value SpecialFloat(const std::string& name) const {
    if (name == "nan") return {Kind::kFloat, std::nan("")};
    if (name != "inf" && name != "-inf") Stop(R"($float takes "nan", "inf" or "-inf")");
    return {Kind::kFloat, name == "inf" ? HUGE_VAL : -HUGE_VAL};
  }

  Value HexInteger(std::string_view digits) const {
    const bool negative = digits.starts_with('-');
    if (negative) digits.remove_prefix(1);
    if (digits.starts_with("0x")) digits.remove_prefix(2);
    if (digits.empty() || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
      Stop("$int takes hexadecimal digits");
    }
    return Integer((negative ? "-" : "") + std::string(digits), 16);
  }

  Value Set(Value::Items items) const {
    if (!std::ranges::all_of(items, IsHashable)) Stop("a list or a dict cannot be a member of a set");
    std::ranges::stable_sort(items, [](const Value& a, const Value& b) { return CompareKeys(a, b) < 0; });
    const auto same = [](const Value& a, const Value& b) { return CompareKeys(a, b) == 0; };
    items.erase(std::unique(items.begin(), items.end(), same), items.end());
    return {Kind::kSet, std::move(items)};
  }

  Value Dict(Value::Items pairs) const {
    Value::Items items;
    for (Value& pair : pairs) {
      if (pair.kind != Kind::kList || pair.items().size() != 2) Stop("$dict takes a list of [key, value] pairs");
      if (!IsHashable(pair.items()[0])) Stop("a list or a dict cannot be a key");
      for (Value& half : std::get<Value::Items>(pair.data)) items.push_back(std::move(half));
    }
    return {Kind::kDict, std::move(items)};
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t parts_ = 0;
};

}  // namespace

Value ParseValue(std::string_view text) { return Parser(text).Whole(); }

}  // namespace proctor
