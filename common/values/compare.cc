#include <algorithm>
#include <cmath>

#include "common/values/value.h"

namespace proctor {
namespace {

using Kind = Value::Kind;

template <typename T>
int Order(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

// -1 for -inf, 0 for anything finite, 1 for inf and 2 for NaN.
int Extremity(const Value& number) {
  const auto* real = std::get_if<double>(&number.data);
  if (real == nullptr || std::isfinite(*real)) return 0;
  return std::isnan(*real) ? 2 : *real > 0 ? 1 : -1;
}

// Python compares an int with a float exactly, so neither may be rounded to the other.
mpq_class Exact(const Value& finite) {
  if (const auto* real = std::get_if<double>(&finite.data)) return {*real};
  if (const auto* big = std::get_if<mpz_class>(&finite.data)) return {*big};
  return {static_cast<long>(std::get<int64_t>(finite.data))};
}

int CompareNumbers(const Value& a, const Value& b) {
  if (Extremity(a) != 0 || Extremity(b) != 0) return Order(Extremity(a), Extremity(b));
  if (a.data.index() == b.data.index()) {
    if (const auto* small = std::get_if<int64_t>(&a.data)) return Order(*small, std::get<int64_t>(b.data));
    if (const auto* real = std::get_if<double>(&a.data)) return Order(*real, std::get<double>(b.data));
  }
  return cmp(Exact(a), Exact(b));
}

bool NumbersClose(const Value& a, const Value& b, double tolerance) {
  if (CompareNumbers(a, b) == 0) return true;
  return tolerance > 0 && Extremity(a) == 0 && Extremity(b) == 0 && abs(Exact(a) - Exact(b)) <= mpq_class(tolerance);
}

// Pointers to a dict's keys, each followed in memory by its value. Of equal keys the last counts, as in Python.
std::vector<const Value*> SortedKeys(const Value::Items& items) {
  std::vector<const Value*> keys;
  for (size_t i = items.size(); i != 0; i -= 2) keys.push_back(&items[i - 2]);
  std::ranges::stable_sort(keys, [](const Value* a, const Value* b) { return CompareKeys(*a, *b) < 0; });
  const auto same = [](const Value* a, const Value* b) { return CompareKeys(*a, *b) == 0; };
  keys.erase(std::unique(keys.begin(), keys.end(), same), keys.end());
  return keys;
}

}  // namespace

int CompareKeys(const Value& a, const Value& b) {
  if (a.IsNumber() && b.IsNumber()) return CompareNumbers(a, b);
  if (a.kind != b.kind) return Order(a.kind, b.kind);  // The three kinds of number are adjacent.
  if (a.kind == Kind::kNone) return 0;
  if (a.kind == Kind::kString || a.kind == Kind::kBytes) return a.text().compare(b.text());
  if (a.items().size() != b.items().size()) return Order(a.items().size(), b.items().size());
  for (size_t i = 0; i < a.items().size(); ++i) {
    if (const int order = CompareKeys(a.items()[i], b.items()[i]); order != 0) return order;
  }
  return 0;
}

bool Equal(const Value& a, const Value& b, double tolerance) {
  if (a.IsNumber() && b.IsNumber()) return NumbersClose(a, b, tolerance);
  if (a.kind != b.kind) return false;
  if (a.kind == Kind::kList || a.kind == Kind::kTuple) {
    return std::ranges::equal(a.items(), b.items(),
                              [&](const Value& x, const Value& y) { return Equal(x, y, tolerance); });
  }
  if (a.kind != Kind::kDict) return CompareKeys(a, b) == 0;
  return std::ranges::equal(SortedKeys(a.items()), SortedKeys(b.items()), [&](const Value* x, const Value* y) {
    return CompareKeys(*x, *y) == 0 && Equal(x[1], y[1], tolerance);
  });
}

const Value* Value::Find(std::string_view key) const {
  if (kind != Kind::kDict) return nullptr;
  for (size_t i = items().size(); i != 0; i -= 2) {
    if (items()[i - 2].kind == Kind::kString && items()[i - 2].text() == key) return &items()[i - 1];
  }
  return nullptr;
}

const Value* Value::Find(std::string_view key, Kind wanted) const {
  const Value* value = Find(key);
  return value != nullptr && value->kind == wanted ? value : nullptr;
}

}  // namespace proctor
