// The session on a transport that fails, and the guest agent's client on replies that are damaged.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <thread>

#include "common/base/clock.h"
#include "host-shim/qga.h"
#include "host-shim/session.h"
#include "tests/unit/property.h"
#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

// Echoes every message but requests.
std::shared_ptr<StandInGuest> EchoingGuest() {
  auto guest = std::make_shared<StandInGuest>();
  guest->on_message = [self = guest.get()](const Message& message) { self->Say(message); };
  return guest;
}

TEST(Transport, AGuestHearsOfItsWaitForACpuAndALimitThatWasNotMuchLongerIsInDoubt) {
  const auto machine = EchoingGuest();
  Session session(machine, {});
  machine->cpu_wait_sec = 500;
  session.BeginStage("grading", 60);
  machine->cpu_wait_sec += 30;
  const Message echo = NextMessage(session);
  EXPECT_EQ(echo.type, "waited");
  EXPECT_EQ(echo.fields.at("sec"), 30);
  EXPECT_NO_THROW(session.RequireTimeWasGiven(90));
  EXPECT_THROW(session.RequireTimeWasGiven(89), std::runtime_error);
  session.BeginStage("grading", 60);
  EXPECT_NO_THROW(session.RequireTimeWasGiven(1));
}

TEST(Transport, ADeliveryThatFailsIsRepeatedAndArrivesOnce) {
  const auto machine = EchoingGuest();
  machine->down = [calls = 0]() mutable { return ++calls % 5 == 0; };
  Session session(machine, {});
  for (int i = 0; i < 50; ++i) session.Post({std::to_string(i)});
  for (int i = 0; i < 50; ++i) EXPECT_EQ(NextMessage(session).type, std::to_string(i));
  for (int i = 0; i < 10; ++i) session.Pump();
  EXPECT_FALSE(session.Take());
}

TEST(Transport, AnOutageIsNotCountedAgainstAStage) {
  const auto machine = EchoingGuest();
  Session session(machine, {});
  session.BeginStage("grading", 0.3);
  machine->down = [until = Now() + 0.5] { return Now() < until; };
  session.Post({"echo"});
  EXPECT_EQ(NextMessage(session).type, "echo");
}

TEST(Transport, OutagesEndWhetherLongOrFeignedAgainAndAgain) {
  const auto expect_end = [](std::function<bool()> down, const char* cause) {
    const auto machine = EchoingGuest();
    Session session(machine, {}, /*max_outage_sec=*/0.3);
    session.BeginStage("grading", 0.2);
    machine->down = std::move(down);
    EXPECT_THAT([&] { NextMessage(session); }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause)));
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

TEST(Transport, TheGuestAgentsClientFindsItsPlaceAfterAnyGarbage) {
  CheckProperty([] {
    std::string garbage = *rc::gen::arbitrary<std::string>();
    std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
    QgaClient client(std::move(ends.first), [] {});
    WriteAll(ends.second.get(), "!" + garbage + "\n" + garbage + "\xFF{\"return\": 2}\n{\"return\": 7, \"id\": 3}\n",
             "");
    RC_ASSERT_THROWS_AS(client.Execute({{"guest-ping"}}), TransportError);
    RC_ASSERT(client.Execute({{"guest-ping"}}).get<int>() == 7);
  });
}

TEST(Transport, AGuestAgentThatChattersForEverRunsIntoTheDeadline) {
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  const std::string chatter(4096, '\n');
  QgaClient client(std::move(ends.first),
                   [&] { ::send(ends.second.get(), chatter.data(), chatter.size(), MSG_DONTWAIT); });
  EXPECT_THROW(client.Synchronise(0.05), TransportError);
}

}  // namespace
}  // namespace proctor
