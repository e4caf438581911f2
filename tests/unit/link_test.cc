#include "common/wire/link.h"

#include <deque>
#include <random>

#include "common/text/encoding.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

Frame AnyFrame() {
  return {*rc::gen::arbitrary<uint64_t>(), *rc::gen::arbitrary<uint64_t>(), *rc::gen::arbitrary<std::string>()};
}

TEST(Frame, RoundTripsAsOneLineOfAscii) {
  CheckProperty([] {
    const Frame frame = AnyFrame();
    const std::string text = EncodeFrame(frame);
    RC_ASSERT(std::ranges::all_of(text.substr(0, text.size() - 1), [](char c) { return c >= ' ' && c <= '~'; }));
    RC_ASSERT((DecodeFrame(text) == frame));
  });
}

TEST(Frame, DamageIsNoticed) {
  CheckProperty([] {
    const std::string text = EncodeFrame(AnyFrame());
    const std::string damaged = Mutated(text, "P019aZ+= \n\xff");
    RC_ASSERT(DecodeFrame(damaged).has_value() == (damaged == text));
  });
}

TEST(Frame, TheLargestFitsItsBound) {
  const std::string text = EncodeFrame({UINT64_MAX, UINT64_MAX, std::string(kMaxFramePayload, 'x')});
  EXPECT_TRUE(DecodeFrame(text));
  EXPECT_FALSE(DecodeFrame(EncodeFrame({1, 1, std::string(kMaxCollectedPayload + 1, 'x')})));
}

TEST(Base64, OnlyTheStrictFormDecodes) {
  EXPECT_EQ(Base64Decode("YWI="), "ab");
  for (const char* text : {"YWI", "YW=I", "Y===", "YQ=A", "    YWJj", "YWJj\n\n\n\n", "YW*j"})
    EXPECT_FALSE(Base64Decode(text)) << text;
}

// Loses, repeats, delays and cuts frames.
void Carry(Link& from, Link& to, std::deque<std::string>& in_flight, std::mt19937& random) {
  from.Retransmit();
  if (from.HasNews()) {
    const std::string frame = from.CurrentFrame();
    from.MarkSent();
    const auto fate = random() % 5;
    if (fate != 0) in_flight.push_back(fate == 1 ? frame.substr(0, random() % frame.size()) : frame);
    if (fate == 2) in_flight.push_front(frame);
  }
  if (in_flight.empty()) return;
  std::swap(in_flight.front(), in_flight[random() % in_flight.size()]);
  to.Accept(in_flight.front());
  in_flight.pop_front();
}

TEST(Link, MessagesArriveOnceAndInOrderOverABadTransport) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::array<Link, 2> ends;
    std::array<std::deque<std::string>, 2> in_flight;
    std::array<std::vector<std::string>, 2> sent;
    std::array<std::vector<std::string>, 2> received;
    for (size_t round = 0; round < 2000; ++round) {
      const size_t side = round % 2;
      if (round < 40) {
        sent.at(side).emplace_back(random() % 2 == 0 ? random() % 100 : random() % 100'000, static_cast<char>(round));
        ends.at(side).Send({"data", {{"round", round}}, sent.at(side).back()});
      }
      Carry(ends.at(side), ends.at(1 - side), in_flight.at(side), random);
      while (const auto message = ends.at(1 - side).Receive()) received.at(side).push_back(message->bytes);
    }
    EXPECT_TRUE(sent == received) << "seed " << seed;
    EXPECT_EQ(ends[0].Backlog() + ends[1].Backlog(), 0U);
  }
}

TEST(Link, AHostilePeerCostsBoundedMemory) {
  Link huge;
  huge.Accept(EncodeFrame({1, 0, std::string(8, '\xff')}));
  EXPECT_THROW(huge.Receive(), std::runtime_error);

  Link deep;
  deep.Accept(EncodeFrame({1, 0, std::string("\x00\x10\0\0\0\0\0\0", 8) + std::string(4096, '[')}));
  EXPECT_THROW(deep.Receive(), std::runtime_error);

  Link flooded;
  const auto flood = [&] {
    for (uint64_t number = 1; number < 200; ++number)
      flooded.Accept(EncodeFrame({number, 0, std::string(kMaxFramePayload, 'x')}));
  };
  EXPECT_THROW(flood(), std::runtime_error);
}

}  // namespace
}  // namespace proctor
