#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/text/json.h"

// Caps, prices and costs. All are integers, and every rounding is against the spender.
namespace proctor {

// The four things that are capped.
struct Amounts {
  int64_t calls = 0;
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  int64_t micro_usd = 0;

  bool operator==(const Amounts&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Amounts, calls, input_tokens, output_tokens, micro_usd)

struct Dimension {
  const char* name;
  int64_t Amounts::*member;
};
inline constexpr std::array<Dimension, 4> kDimensions = {{{"calls", &Amounts::calls},
                                                          {"input_tokens", &Amounts::input_tokens},
                                                          {"output_tokens", &Amounts::output_tokens},
                                                          {"micro_usd", &Amounts::micro_usd}}};

// Small enough that no sum of them overflows, and that a JSON reader with doubles keeps them exact.
inline constexpr int64_t kMaxAmount = 1'000'000'000'000'000;
inline constexpr int64_t kMaxTokensOfACall = 100'000'000;
inline constexpr int64_t kMaxRate = 10'000'000'000;  // $10,000 per million tokens.
inline constexpr int64_t kMaxTrialCalls = 100'000;

Amounts operator+(Amounts a, const Amounts& b);
Amounts operator-(Amounts a, const Amounts& b);
// The first dimension in which `amounts` is over `cap`, or null.
const Dimension* Excess(const Amounts& amounts, const Amounts& cap);

// The three cache figures and `input` are disjoint. `reasoning` is a part of `output`.
struct Tokens {
  int64_t input = 0;
  int64_t cache_read = 0;
  int64_t cache_write = 0;
  int64_t cache_write_1h = 0;
  int64_t output = 0;
  int64_t reasoning = 0;

  int64_t AllInput() const { return input + cache_read + cache_write + cache_write_1h; }
  bool operator==(const Tokens&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tokens, input, cache_read, cache_write, cache_write_1h, output, reasoning)

// Micro-USD per million tokens.
struct Rates {
  int64_t input = 0;
  int64_t cache_read = 0;
  int64_t cache_write = 0;
  int64_t cache_write_1h = 0;
  int64_t output = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rates, input, cache_read, cache_write, cache_write_1h, output)

struct Price {
  Rates rates;
  int64_t long_above_tokens = 0;  // If not 0, a call with more input than this pays `long_rates` for everything.
  Rates long_rates = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Price, rates, long_above_tokens, long_rates)

const Rates& RatesFor(const Price& price, int64_t input_tokens);
Amounts Charge(const Price& price, const Tokens& tokens);

// What a request may come to.
struct Demand {
  int64_t input_tokens = 0;  // An upper bound.
  int64_t output_tokens = 0;
  int64_t least_output_tokens = 0;  // With a lower cap it is not worth sending.
  bool has_media = false;
  bool caches_for_an_hour = false;
};

// The worst case of `demand`, with its output cut to fit `room` as far as it may be. Check the result with Excess().
Amounts WorstCase(const Price& price, const Demand& demand, const Amounts& room);

// "1.25" is 1,250,000. Nullopt for anything but digits with at most six decimals, or for more than kMaxAmount.
std::optional<int64_t> ParseMillionths(std::string_view text);
std::string Dollars(int64_t micro_usd);

}  // namespace proctor
