#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

// Flat records, for two processes of one build. A number is its own bytes. A string or a vector is a count and then its
// items. A struct is the members that its Fields() ties, in order.
namespace proctor {

class MalformedRecord : public std::runtime_error {
 public:
  MalformedRecord() : std::runtime_error("a record is malformed") {}
};

template <typename T>
void AppendRecord(std::string& bytes, const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    AppendRecord(bytes, static_cast<uint32_t>(value.size()));
    bytes += value;
  } else if constexpr (requires { value.size(); }) {
    AppendRecord(bytes, static_cast<uint32_t>(value.size()));
    for (const auto& item : value) AppendRecord(bytes, item);
  } else {
    std::apply([&](const auto&... field) { (AppendRecord(bytes, field), ...); }, const_cast<T&>(value).Fields());
  }
}

template <typename... T>
std::string EncodeRecord(const T&... values) {
  std::string bytes;
  (AppendRecord(bytes, values), ...);
  return bytes;
}

inline std::string_view TakeBytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw MalformedRecord();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// Every item takes at least a byte, so the work is bounded by the input. An enum may come out with any value.
template <typename T>
T TakeRecord(std::string_view& bytes) {
  T value{};
  if constexpr (std::is_same_v<T, bool>) {
    value = TakeRecord<uint8_t>(bytes) != 0;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    std::memcpy(&value, TakeBytes(bytes, sizeof value).data(), sizeof value);
    if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(value)) throw MalformedRecord();
    }
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = TakeBytes(bytes, TakeRecord<uint32_t>(bytes));
  } else if constexpr (requires { value.size(); }) {
    for (auto left = TakeRecord<uint32_t>(bytes); left > 0; --left)
      value.push_back(TakeRecord<typename T::value_type>(bytes));
  } else {
    std::apply([&]<typename... F>(F&... field) { ((field = TakeRecord<F>(bytes)), ...); }, value.Fields());
  }
  return value;
}

// Throws MalformedRecord unless `bytes` is exactly one T.
template <typename T>
T DecodeRecord(std::string_view bytes) {
  T value = TakeRecord<T>(bytes);
  if (!bytes.empty()) throw MalformedRecord();
  return value;
}

}  // namespace proctor
