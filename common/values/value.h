#pragma once

#include <gmpxx.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Plain data: all that crosses between a submission and the scorer. docs/tasks.md gives the notation.
namespace proctor {

inline constexpr size_t kMaxValueText = size_t{64} << 20;
inline constexpr size_t kMaxValueDepth = 200;
inline constexpr size_t kMaxValueParts = size_t{1} << 23;

struct Value {
  enum class Kind : uint8_t { kNone, kBool, kInt, kFloat, kString, kBytes, kList, kTuple, kSet, kDict };
  // A set's items are sorted and distinct. A dict's are key, value, key, value, in the order written.
  using Items = std::vector<Value>;

  Kind kind = Kind::kNone;
  // A bool is an int64_t, and an integer is an mpz_class only if it must be. Strings are UTF-8, with room for
  // the lone surrogates that Python allows.
  std::variant<int64_t, mpz_class, double, std::string, Items> data;

  bool IsNumber() const { return kind == Kind::kBool || kind == Kind::kInt || kind == Kind::kFloat; }
  const std::string& text() const { return std::get<std::string>(data); }
  const Items& items() const { return std::get<Items>(data); }

  // A dict's value for a string key. Null if there is none, or if this is no dict.
  const Value* Find(std::string_view key) const;
  // The same, but null also if the value is of another kind.
  const Value* Find(std::string_view key, Kind wanted) const;
};

class ValueError : public std::runtime_error {
 public:
  ValueError(size_t offset, const std::string& cause) : std::runtime_error(cause), offset_(offset) {}
  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

// Throws ValueError. Time and memory are in proportion to the text, whoever wrote it.
Value ParseValue(std::string_view text);
std::string EncodeValue(const Value& value);

// Python's ==, except that NaN equals NaN. Numbers that are not keys or set members may differ by `tolerance`.
bool Equal(const Value& a, const Value& b, double tolerance = 0);
// A total order on hashable values that agrees with Equal: negative, zero or positive.
int CompareKeys(const Value& a, const Value& b);

}  // namespace proctor
