#include "common/wire/tunnel.h"

#include <sys/socket.h>

#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

// A guest's end and a host's, with a socket outside each end for every connection.
struct Ends {
  static Fd Inner(std::vector<Fd>& outers) {
    auto [inner, outer] = MakeSocketPair(SOCK_STREAM | SOCK_NONBLOCK);
    outers.push_back(std::move(outer));
    return std::move(inner);
  }

  void Open() {
    const std::string name = "agent/" + std::to_string(callers.size());
    guest.Add(name, Inner(callers));
    up.Post({"connected", {{"stream", name}}});
  }

  void Turn() {
    for (; !up.messages.empty(); up.messages.pop_front()) {
      if (!host_streams.Handle(up.messages.front())) host.Add(up.messages.front().fields.at("stream"), Inner(servers));
    }
    host.Move();
    for (; !down.messages.empty(); down.messages.pop_front()) guest_streams.Handle(down.messages.front());
    guest.Move();
  }

  std::vector<Fd> callers;
  std::vector<Fd> servers;
  QueuedOutbox up;
  QueuedOutbox down;
  Streams guest_streams{up};
  Streams host_streams{down};
  Tunnel guest{guest_streams};
  Tunnel host{host_streams};
};

size_t Push(const Fd& socket, std::string_view bytes) {
  return static_cast<size_t>(std::max<ssize_t>(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), 0));
}

TEST(Tunnel, AConnectionArrivesWholeBesideOneThatNobodyReads) {
  Ends ends;
  ends.Open();
  ends.Open();
  std::string text;
  for (int i = 0; text.size() < 16 * kWindowBytes; ++i) text += std::to_string(i);
  std::string arrived;
  size_t sent = 0;
  size_t stuck = 0;
  ssize_t count = -1;
  for (int turn = 0; turn < 10'000 && count != 0; ++turn) {
    stuck += Push(ends.callers[0], text);
    if (sent < text.size()) sent += Push(ends.callers[1], std::string_view(text).substr(sent));
    if (sent == text.size()) ends.callers[1].Close();
    ends.Turn();
    std::array<char, 5000> buffer{};
    count = ::recv(ends.servers[1].get(), buffer.data(), buffer.size(), 0);
    arrived.append(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
  EXPECT_TRUE(count == 0 && arrived == text);
  EXPECT_GT(stuck, kWindowBytes);
  EXPECT_EQ(Push(ends.callers[0], "x"), 0);  // It is the caller who waits.
}

TEST(Tunnel, AHostilePeerCostsBoundedMemory) {
  Ends ends;
  const auto add = [&](const std::string& name) { ends.host.Add(name, Ends::Inner(ends.servers)); };
  add("agent/0");
  ExpectFault([&] { add("agent/0"); }, "opened twice");
  ExpectFault([&] { add("stdout"); }, "malformed name");
  ExpectFault([&] { add("agent/" + std::string(1000, '1')); }, "malformed name");
  for (size_t i = 1; i < Tunnel::kMaxConnections; ++i) add("agent/" + std::to_string(i));
  ExpectFault([&] { add("agent/more"); }, "more than 128 connections");
  ends.host_streams.Handle(StreamData("agent/0", std::string(kWindowBytes, 'x')));
  ExpectFault([&] { ends.host_streams.Handle(StreamData("agent/0", "x")); }, "overran");
  ends.host_streams.Handle(StreamEnd("agent/0", kWindowBytes));  // Its bytes are still here, so it still counts.
  ExpectFault([&] { add("agent/more"); }, "more than 128 connections");
}

TEST(Tunnel, AConnectionThatEndsAtTheLimitMakesRoomForTheNextAtOnce) {
  Ends ends;
  while (ends.guest.CanAdd()) ends.Open();
  ends.Turn();
  for (std::vector<Fd>* side : {&ends.servers, &ends.callers}) {
    side->back().Close();
    for (int turn = 0; turn < 5 && !ends.guest.CanAdd(); ++turn) ends.Turn();
    ends.Open();  // The host hears of the end and of this before it moves.
    ends.Turn();
    EXPECT_EQ(ends.host.size(), Tunnel::kMaxConnections);
  }
}

TEST(Tunnel, OnlyACallerThatLacksItsAnswerIsCounted) {
  Ends ends;
  const auto settle = [&] {
    for (int turn = 0; turn < 4; ++turn) ends.Turn();
  };
  ends.Open();
  ends.Open();
  for (const Fd& caller : ends.callers) Push(caller, "question");
  settle();
  EXPECT_EQ(ends.guest.Unanswered(), 2);
  Push(ends.servers[0], "answer");
  settle();
  ends.callers.clear();
  settle();
  EXPECT_EQ(ends.guest.Unanswered(), 1);
  EXPECT_EQ(ends.guest.size() + ends.host.size(), 0U);
}

}  // namespace
}  // namespace proctor
