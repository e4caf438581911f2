// Messages as bytes, and on a data port.
#include <sys/socket.h>

#include <csignal>
#include <random>

#include "common/base/record.h"
#include "common/wire/port_link.h"
#include "tests/unit/property.h"
#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

std::string AsBytes(const Message& message) {
  std::string bytes;
  AppendMessage(bytes, message);
  return bytes;
}

// The messages that could be read, as bytes again, and then "!" if the rest was refused.
std::string Reread(std::string_view bytes, size_t piece_bytes) {
  MessageReader reader;
  std::string again;
  try {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(piece_bytes, bytes.size()))) {
      reader.Add(bytes.substr(0, piece_bytes));
      while (const std::optional<Message> message = reader.Next()) AppendMessage(again, *message);
    }
  } catch (const std::exception&) {
    again += "!";
  }
  return again;
}

TEST(MessageReader, ThePiecesNeverMatterAndOnlyWholeMessagesComeOut) {
  CheckProperty([] {
    std::string whole;
    for (int left = *rc::gen::inRange(0, 4); left > 0; --left)
      AppendMessage(whole, {"a", {{"n", *rc::gen::arbitrary<int>()}}, *rc::gen::arbitrary<std::string>()});
    const std::string last = AsBytes({"last", {{"text", "\"\n"}}, "data"});
    const size_t piece = *rc::gen::resize(100, rc::gen::inRange<size_t>(1, 100));
    RC_ASSERT(Reread(whole + last, piece) == whole + last);
    RC_ASSERT(Reread(whole + last.substr(0, piece % last.size()), piece) == whole);
    const std::string damaged = Mutated(whole + last, std::string("\0\1\xff{}\":,", 8));
    RC_ASSERT(Reread(damaged, piece) == Reread(damaged, SIZE_MAX));
  });
}

TEST(MessageReader, BothEndsHaveTheSameLimit) {
  Message largest{"a"};
  largest.bytes.resize(kMaxMessageBytes - (AsBytes(largest).size() - 8));
  EXPECT_TRUE(Reread(AsBytes(largest), kChunkBytes) == AsBytes(largest));
  largest.bytes += 'x';
  ExpectFault([&] { AsBytes(largest); }, "over the limit");
  EXPECT_EQ(Reread(EncodeRecord(uint32_t{1}, uint32_t{kMaxMessageBytes}), 1), "!");
  EXPECT_EQ(Reread(EncodeRecord(UINT32_MAX, uint32_t{1}), 1), "!");  // The sum must not wrap.
}

TEST(MessageReader, AHeadMustHaveATypeAndFields) {
  const auto reread = [](const std::string& head) {
    return Reread(EncodeRecord(static_cast<uint32_t>(head.size()), uint32_t{0}) + head, 1);
  };
  EXPECT_EQ(reread(R"({"type": "a", "fields": {}})"), AsBytes({"a"}));
  for (const char* head : {"", "[]", R"({"type": "a"})", R"({"fields": {}})", R"({"type": 1, "fields": {}})"})
    EXPECT_EQ(reread(head), "!") << head;
}

std::array<std::optional<PortLink>, 2> JoinedPorts() {
  auto [one, other] = MakeSocketPair(SOCK_STREAM | SOCK_NONBLOCK);
  return {PortLink(std::move(one)), PortLink(std::move(other))};
}

TEST(PortLink, MessagesOfAnySizeCrossBothWaysAtOnceAndInOrder) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::mt19937 random(seed);
    auto ends = JoinedPorts();
    std::array<std::string, 2> sent;
    std::array<std::string, 2> received;
    for (size_t round = 0; round < 600; ++round) {
      const size_t side = random() % 2;
      PortLink& end = ends.at(side).value();
      if (round < 40) {
        const Message message{
            "data", {{"round", round}}, std::string(random() % (1U << round / 2), static_cast<char>(round))};
        end.Send(message);
        AppendMessage(sent.at(side), message);
      }
      ASSERT_TRUE(random() % 2 == 0 ? end.Write() : end.Read());
      EXPECT_EQ((end.Watch().events & POLLOUT) != 0, end.Backlog() != 0);
      while (const std::optional<Message> message = end.Receive()) AppendMessage(received.at(1 - side), *message);
    }
    EXPECT_TRUE(sent == received) << "seed " << seed;
  }
}

TEST(PortLink, APeersLastMessageArrivesBeforeItsEndIsReported) {
  const auto handler = std::signal(SIGPIPE, SIG_IGN);  // As in both programs that have a port.
  auto ends = JoinedPorts();
  ends[0]->Send({"fault", Json::object(), std::string(10'000, 'x')});
  EXPECT_TRUE(ends[0]->Write());
  ends[0].reset();
  EXPECT_TRUE(ends[1]->Read());
  EXPECT_EQ(ends[1]->Receive().value().type, "fault");
  EXPECT_FALSE(ends[1]->Read());
  ends[1]->Send({"late"});
  EXPECT_FALSE(ends[1]->Write());
  std::signal(SIGPIPE, handler);
}

TEST(PortLink, APeerThatFloodsItCostsBoundedMemory) {
  auto ends = JoinedPorts();
  const auto flood = [&] {
    for (int i = 0; i < 200; ++i) {
      ends[0]->Send({"data", Json::object(), std::string(kChunkBytes, 'x')});
      ends[0]->Write();
      ends[1]->Read();
    }
  };
  ExpectFault(flood, "nobody asked for");
}

}  // namespace
}  // namespace proctor
