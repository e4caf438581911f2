// The session on a carrier that fails, and the guest agent's client on replies that are damaged.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <thread>

#include "common/base/clock.h"
#include "host-shim/qemu/qga.h"
#include "host-shim/session.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

// Echoes every message after the greeting. While it is down, a call takes effect and then throws.
class FlakyMachine final : public Machine {
 public:
  void Deliver(std::string_view frame) override {
    link_.Accept(frame);
    while (const std::optional<Message> message = link_.Receive()) {
      link_.Send(message->type == "hello" ? Message{"ready", MachineFacts{kProtocolVersion, "", "", "", 0, {"lo"}}}
                                          : *message);
    }
    if (down()) throw CarrierDown("the line is down");
  }

  std::optional<std::string> Collect(std::vector<pollfd> /*also*/) override {
    if (down()) throw CarrierDown("the line is down");
    return link_.CurrentFrame();
  }

  std::function<bool()> down = [] { return false; };

 private:
  Link link_;
};

TEST(Carrier, ADeliveryThatFailsIsRepeatedAndArrivesOnce) {
  const auto machine = std::make_shared<FlakyMachine>();
  machine->down = [calls = 0]() mutable { return ++calls % 5 == 0; };
  Session session(machine, {});
  for (int i = 0; i < 50; ++i) session.Send({std::to_string(i)});
  for (int i = 0; i < 50; ++i) EXPECT_EQ(session.Receive().type, std::to_string(i));
  for (int i = 0; i < 10; ++i) session.Pump();
  EXPECT_FALSE(session.Take());
}

TEST(Carrier, AnOutageIsNotCountedAgainstAStage) {
  const auto machine = std::make_shared<FlakyMachine>();
  Session session(machine, {});
  session.BeginStage("grading", 0.3);
  machine->down = [until = Now() + 0.5] { return Now() < until; };
  session.Send({"echo"});
  EXPECT_EQ(session.Receive().type, "echo");
}

TEST(Carrier, OutagesEndWhetherLongOrFeignedAgainAndAgain) {
  const auto expect_end = [](std::function<bool()> down, const char* cause) {
    const auto machine = std::make_shared<FlakyMachine>();
    Session session(machine, {}, /*max_outage_sec=*/0.3);
    session.BeginStage("grading", 0.2);
    machine->down = std::move(down);
    EXPECT_THAT([&] { session.Receive(); }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause)));
  };
  expect_end([] { return true; }, "out of reach");
  expect_end(
      [calls = 0]() mutable {
        if (++calls % 2 == 0) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return true;
      },
      "did not finish grading in time");
}

TEST(Carrier, TheGuestAgentsClientFindsItsPlaceAfterAnyGarbage) {
  CheckProperty([] {
    std::string garbage = *rc::gen::arbitrary<std::string>();
    std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
    QgaClient client(std::move(ends.first), [] {});
    WriteAll(ends.second.get(), "!" + garbage + "\n" + garbage + "\xFF{\"return\": 2}\n{\"return\": 7, \"id\": 3}\n",
             "");
    RC_ASSERT_THROWS_AS(client.Execute({{"guest-ping"}}), CarrierDown);
    RC_ASSERT(client.Execute({{"guest-ping"}}).get<int>() == 7);
  });
}

TEST(Carrier, AGuestAgentThatChattersForEverRunsIntoTheDeadline) {
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  const std::string chatter(4096, '\n');
  QgaClient client(std::move(ends.first),
                   [&] { ::send(ends.second.get(), chatter.data(), chatter.size(), MSG_DONTWAIT); });
  EXPECT_THROW(client.Synchronise(0.05), CarrierDown);
}

}  // namespace
}  // namespace proctor
