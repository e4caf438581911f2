#include "common/wire/stream.h"

#include <random>

#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

// One direction of one stream, with its own account of the credit.
struct Flow {
  Flow(Streams& from, Streams& to, const std::string& id, size_t largest, std::string bytes)
      : sender(from, id), receiver(to, id, largest), window(std::max(largest, kWindowBytes)), text(std::move(bytes)) {}

  void Send(size_t most) {
    if (unsent.empty()) return;
    std::string_view piece = unsent.substr(0, most);
    const size_t offered = piece.size();
    sender.Send(piece);
    unsent.remove_prefix(offered - piece.size());
    if (unsent.empty()) sender.End();
  }

  void Read(size_t most) {
    const std::string_view piece = receiver.received().substr(0, most);
    arrived += piece;
    receiver.Consume(piece.size());
  }

  size_t sent() const { return text.size() - unsent.size(); }
  bool done() const { return receiver.ended() && receiver.received().empty(); }

  Stream sender;
  Stream receiver;
  size_t window;
  std::string text;
  std::string_view unsent = text;
  std::string arrived;
  size_t credit = kWindowBytes;  // All that has reached the sender.
};

// Flows that share a connection, whose steps come in a random order.
struct Flows {
  explicit Flows(unsigned seed) : random(seed) {}

  Flow& Add(size_t window, size_t size) {
    std::string text;
    while (text.size() < size) text += std::to_string(random()) + std::string(random() % 500, 'x');
    const std::string id = std::to_string(all.size());
    return all.try_emplace(id, senders, receivers, id, window, text).first->second;
  }

  size_t AnySize() { return 1 + random() % (size_t{1} << (8 + random() % 12)); }

  void Step(Flow& flow, bool reads) {
    const auto choice = random() % 4;
    if (choice == 0) flow.Send(AnySize());
    if (choice == 1 && reads) flow.Read(AnySize());
    if (choice == 2 && !data.messages.empty()) {
      receivers.Handle(data.messages.front());
      data.messages.pop_front();
    }
    if (choice == 3 && !credits.messages.empty()) {
      const Json& fields = credits.messages.front().fields;
      all.at(fields.at("stream")).credit += fields.at("bytes").get<size_t>();
      senders.Handle(credits.messages.front());
      credits.messages.pop_front();
    }
    ASSERT_LE(flow.sent(), flow.credit);
    ASSERT_LE(flow.credit - flow.arrived.size(), flow.window);
  }

  std::mt19937 random;
  QueuedOutbox data;
  QueuedOutbox credits;
  Streams senders{data};
  Streams receivers{credits};
  std::map<std::string, Flow> all;
};

TEST(Streams, AllArrivesInOrderAndWithinCreditForAnyWindowBesideOneThatIsStalled) {
  unsigned seed = 0;
  for (const size_t window : {size_t{0}, size_t{1}, kWindowBytes - 1, kWindowBytes, kWindowBytes + 1, size_t{100'003},
                              4 * kWindowBytes, kBulkWindowBytes}) {
    SCOPED_TRACE(window);
    Flows flows(++seed);
    Flow& stalled = flows.Add(window, 2 * kWindowBytes);
    Flow& first = flows.Add(window, 3 * std::max(window, kWindowBytes));
    Flow& second = flows.Add(kWindowBytes, 3 * kWindowBytes);
    const auto run = [&](const std::function<bool()>& done, bool all_read) {
      for (int step = 0; step < 20'000 && !done() && !HasFatalFailure(); ++step) {
        for (auto& item : flows.all) flows.Step(item.second, all_read || &item.second != &stalled);
      }
      ASSERT_TRUE(done());
    };
    run([&] { return first.done() && second.done() && stalled.receiver.received().size() == kWindowBytes; }, false);
    run([&] { return stalled.done(); }, true);
    for (const auto& [id, flow] : flows.all) {
      EXPECT_TRUE(flow.arrived == flow.text) << id;
      EXPECT_EQ(flow.receiver.total(), std::ssize(flow.text)) << id;
    }
  }
}

TEST(Streams, APeerThatBreaksTheRulesIsRefused) {
  const auto handle = [](const std::vector<Message>& messages) {
    QueuedOutbox outbox;
    Streams streams(outbox);
    const Stream stream(streams, "s", kBulkWindowBytes);
    for (const Message& message : messages) streams.Handle(message);
    return stream.tail();
  };
  const Message full = StreamData("s", std::string(kWindowBytes, 'x'));
  Message end = StreamEnd("s", kWindowBytes);
  end.bytes = full.bytes;
  EXPECT_EQ(handle({full, end, StreamCredit("s", 1), StreamData("closed", "x")}).size(), kOutputTailBytes);
  ExpectFault([&] { handle({full, StreamData("s", "x")}); }, "overran");
  ExpectFault([&] { handle({end, StreamData("s", "")}); }, "out of turn");
  ExpectFault([&] { handle({end, end}); }, "out of turn");
  ExpectFault([&] { handle({{"stream.other", {{"stream", "s"}}}}); }, "out of turn");
  ExpectFault([&] { handle({StreamCredit("s", INT64_MAX)}); }, "too much credit");
  for (const Json& count : {Json(-1), Json(UINT64_MAX), Json(1e300), Json(0.5), Json(true), Json("1"), Json()}) {
    ExpectFault([&] { handle({StreamCredit("s", count)}); }, "malformed count");
    ExpectFault([&] { handle({StreamEnd("s", count)}); }, "malformed count");
  }
}

}  // namespace
}  // namespace proctor
