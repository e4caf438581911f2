#include "relay/client/money.h"

#include "tests/unit/property.h"

namespace proctor {
namespace {

// As likely to be small, or at its limit, as to be anywhere between.
int64_t UpTo(int64_t most) {
  const int64_t anywhere = *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, most + 1));
  return *rc::gen::element(anywhere, anywhere % 10, anywhere % 10'000, most);
}

Rates AnyRates() { return {UpTo(kMaxRate), UpTo(kMaxRate), UpTo(kMaxRate), UpTo(kMaxRate), UpTo(kMaxRate)}; }

TEST(Money, NoUsageWithinTheBoundsCostsMoreThanTheWorstCase) {
  CheckProperty([] {
    const Price price{AnyRates(), UpTo(kMaxTokensOfACall), AnyRates()};
    const bool hour = *rc::gen::arbitrary<bool>();
    const Demand demand{UpTo(kMaxTokensOfACall), UpTo(kMaxTokensOfACall), 0, false, hour};
    const Amounts worst = WorstCase(price, demand, {1, kMaxAmount, UpTo(kMaxAmount), UpTo(kMaxAmount)});
    Tokens used{.output = UpTo(worst.output_tokens)};
    if (hour) used.cache_write_1h = UpTo(demand.input_tokens);
    for (int64_t* kind : {&used.cache_read, &used.cache_write, &used.input}) {
      *kind = UpTo(demand.input_tokens - used.AllInput());
    }
    RC_ASSERT(Excess(Charge(price, used), worst) == nullptr);
  });
}

TEST(Money, TheOutputCapIsTheLargestThatFits) {
  CheckProperty([] {
    const Price price{AnyRates()};
    const Demand demand{UpTo(100'000), 16 + UpTo(100'000), 16};
    const Amounts room{1, kMaxAmount, UpTo(200'000), UpTo(2'000'000'000)};
    const auto fits = [&](int64_t output) {
      return Excess(WorstCase(price, {demand.input_tokens, output, output}, room), room) == nullptr;
    };
    const int64_t cap = WorstCase(price, demand, room).output_tokens;
    RC_ASSERT(fits(cap) == fits(demand.least_output_tokens));
    RC_ASSERT((cap == demand.output_tokens || !fits(cap + 1)));
  });
}

TEST(Money, ACostIsRoundedUpAndALongCallPaysMoreForAllOfIt) {
  const Price price{{.input = 1'250'000, .cache_read = 125'000, .output = 10'000'000},
                    200'000,
                    {.input = 2'500'000, .cache_read = 250'000, .output = 15'000'000}};
  EXPECT_EQ(Charge(price, {.cache_read = 1}).micro_usd, 1);
  EXPECT_EQ(Charge(price, {.input = 200'000, .output = 10}).micro_usd, 250'100);
  EXPECT_EQ(Charge(price, {.input = 200'000, .cache_read = 4, .output = 10}).micro_usd, 500'151);
}

TEST(Money, DollarsRoundTripAndNothingElseParses) {
  CheckProperty([] {
    const int64_t amount = UpTo(kMaxAmount);
    const std::string text = Dollars(amount).substr(1);
    RC_ASSERT(ParseMillionths(text).value() == amount);
    const std::string damaged = Mutated(text, "09.-e, \xff");
    RC_ASSERT((!ParseMillionths(damaged) || damaged.find_first_not_of("0123456789.") == std::string::npos));
  });
  for (const char* text : {"", ".", "1.2.3", "0.0000001", "1000000000.000001", "99999999999999999999"}) {
    EXPECT_FALSE(ParseMillionths(text)) << text;
  }
}

}  // namespace
}  // namespace proctor
