#include "common/wire/tunnel.h"

#include <sys/socket.h>

#include <deque>

#include "tests/unit/property.h"

namespace proctor {
namespace {

struct Queue final : Outbox {
  bool HasRoom() const override { return messages.size() < 4; }
  void Post(const Message& message) override { messages.push_back(message); }
  std::deque<Message> messages;
};

// A guest's end and a host's, with a socket outside each end for every connection.
struct Ends {
  void Open() {
    auto [inner, outer] = MakeSocketPair(SOCK_STREAM | SOCK_NONBLOCK);
    guest.Open(std::move(inner));
    callers.push_back(std::move(outer));
    Turn();
  }

  void Turn() {
    guest.Move();
    for (; !up.messages.empty(); up.messages.pop_front()) host.Handle(up.messages.front());
    host.Move();
    for (; !down.messages.empty(); down.messages.pop_front()) guest.Handle(down.messages.front());
  }

  std::vector<Fd> callers;
  std::vector<Fd> servers;
  Queue up;
  Queue down;
  Tunnel guest{up};
  Tunnel host{down, [this] {
                auto [inner, outer] = MakeSocketPair(SOCK_STREAM | SOCK_NONBLOCK);
                servers.push_back(std::move(outer));
                return std::move(inner);
              }};
};

size_t Push(const Fd& socket, std::string_view bytes) {
  return static_cast<size_t>(std::max<ssize_t>(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), 0));
}

TEST(Tunnel, AConnectionArrivesWholeBesideOneThatNobodyReads) {
  Ends ends;
  ends.Open();
  ends.Open();
  std::string text;
  for (int i = 0; text.size() < 16 * Tunnel::kWindowBytes; ++i) text += std::to_string(i);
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
  EXPECT_GT(stuck, Tunnel::kWindowBytes);
  EXPECT_EQ(Push(ends.callers[0], "x"), 0);  // It is the caller who waits.
}

Message Step(int64_t id, const char* step, size_t count = 0, size_t bytes = 0) {
  return {Tunnel::kMessageType, {{"id", id}, {"step", step}, {"count", count}}, std::string(bytes, 'x')};
}

TEST(Tunnel, AHostilePeerCostsBoundedMemory) {
  Ends ends;
  EXPECT_THROW(ends.guest.Handle(Step(1, "open")), std::runtime_error);
  for (int64_t id = 1; id <= 1000; ++id) ends.host.Handle(Step(id, "open"));
  EXPECT_EQ(ends.servers.size(), 2 * Tunnel::kMaxConnections);
  EXPECT_THROW(ends.host.Handle(Step(1, "open")), std::runtime_error);
  EXPECT_THROW(ends.host.Handle(Step(1, "credit", 1)), std::runtime_error);
  ends.host.Handle(Step(1, "data", 0, Tunnel::kWindowBytes));
  EXPECT_THROW(ends.host.Handle(Step(1, "data", 0, 1)), std::runtime_error);
}

}  // namespace
}  // namespace proctor
