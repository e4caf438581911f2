#include "relay/client/money.h"

#include <fmt/core.h>

#include <algorithm>

namespace proctor {
namespace {

constexpr int64_t kMillion = 1'000'000;

// A Tokens has five priced figures of at most kMaxTokensOfACall, and an output may be the sum of two.
static_assert(kMaxTokensOfACall <= INT64_MAX / kMaxRate / 8);

int64_t RoundUp(int64_t millionths) { return (millionths + kMillion - 1) / kMillion; }

// Some providers write to their cache unasked, but none does so for an hour.
int64_t DearestInput(const Rates& rates, const Demand& demand) {
  return std::max(
      {rates.input, rates.cache_read, rates.cache_write, demand.caches_for_an_hour ? rates.cache_write_1h : 0});
}

}  // namespace

Amounts operator+(Amounts a, const Amounts& b) {
  for (const Dimension& dimension : kDimensions) a.*dimension.member += b.*dimension.member;
  return a;
}

Amounts operator-(Amounts a, const Amounts& b) {
  for (const Dimension& dimension : kDimensions) a.*dimension.member -= b.*dimension.member;
  return a;
}

const Dimension* Excess(const Amounts& amounts, const Amounts& cap) {
  for (const Dimension& dimension : kDimensions) {
    if (amounts.*dimension.member > cap.*dimension.member) return &dimension;
  }
  return nullptr;
}

const Rates& RatesFor(const Price& price, int64_t input_tokens) {
  return price.long_above_tokens != 0 && input_tokens > price.long_above_tokens ? price.long_rates : price.rates;
}

Amounts Charge(const Price& price, const Tokens& tokens) {
  const Rates& rates = RatesFor(price, tokens.AllInput());
  return {1, tokens.AllInput(), tokens.output,
          RoundUp(tokens.input * rates.input + tokens.cache_read * rates.cache_read +
                  tokens.cache_write * rates.cache_write + tokens.cache_write_1h * rates.cache_write_1h +
                  tokens.output * rates.output)};
}

Amounts WorstCase(const Price& price, const Demand& demand, const Amounts& room) {
  const Rates& other = RatesFor(price, demand.input_tokens);
  const int64_t input_cost =
      demand.input_tokens * std::max(DearestInput(price.rates, demand), DearestInput(other, demand));
  const int64_t output_rate = std::max(price.rates.output, other.output);
  int64_t output = std::min(demand.output_tokens, room.output_tokens);
  if (output_rate > 0) {
    const int64_t money = std::clamp<int64_t>(room.micro_usd, 0, INT64_MAX / kMillion) * kMillion;
    output = std::min(output, (money - input_cost) / output_rate);
  }
  output = std::max(output, demand.least_output_tokens);
  return {1, demand.input_tokens, output, RoundUp(input_cost + output * output_rate)};
}

std::optional<int64_t> ParseMillionths(std::string_view text) {
  constexpr size_t kDecimals = 6;
  const size_t point = std::min(text.find('.'), text.size());
  std::string decimals(text.substr(std::min(point + 1, text.size())));
  if (point == 0 && decimals.empty()) return std::nullopt;
  if (decimals.find_first_not_of('0', kDecimals) != std::string::npos) return std::nullopt;
  decimals.resize(kDecimals, '0');
  int64_t value = 0;
  for (const char digit : std::string(text.substr(0, point)) + decimals) {
    if (digit < '0' || digit > '9') return std::nullopt;
    value = value * 10 + (digit - '0');
    if (value > kMaxAmount) return std::nullopt;
  }
  return value;
}

std::string Dollars(int64_t micro_usd) {
  std::string text = fmt::format("${}.{:06}", micro_usd / kMillion, micro_usd % kMillion);
  for (int spare = 4; spare > 0 && text.back() == '0'; --spare) text.pop_back();
  return text;
}

}  // namespace proctor
