// The session on a data port whose guest misbehaves.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <csignal>

#include "common/host/interrupt.h"
#include "host-shim/session.h"

namespace proctor {
namespace {

// Answers "hello" by frames and "port.open" on the port. After that it does `turn` at each wait of the host's.
class GuestWithPort final : public Machine {
 public:
  GuestWithPort() {
    std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
    SetNonBlocking(ends.first);
    SetNonBlocking(ends.second);
    hosts_end_ = std::move(ends.first);
    fd = ends.second.get();
    port = std::make_unique<PortLink>(std::move(ends.second));
  }

  void Deliver(std::string_view frame) override {
    link_.Accept(frame);
    while (const std::optional<Message> message = link_.Receive()) {
      if (message->type != "requests") continue;
      const Json id = message->fields.at("batch").at(0).at("id");
      const Message result{"result", {{"id", id}, {"result", MachineFacts{kProtocolVersion, "", "", "", 0, {"lo"}}}}};
      id == "port.open" ? port->Send(result) : link_.Send(result);
    }
    port->Write();
  }
  std::optional<std::string> Collect(std::vector<pollfd> /*also*/) override {
    on_collect();
    return link_.CurrentFrame();
  }
  Fd TakeDataPort() override { return std::move(hosts_end_); }
  void AwaitPort(std::vector<pollfd>& fds) override {
    turn();
    WaitFor(fds, 10);
  }

  int fd = -1;
  std::unique_ptr<PortLink> port;
  std::function<void()> turn = [] {};
  std::function<void()> on_collect = [] {};

 private:
  Link link_;
  Fd hosts_end_;
};

class DataPort : public testing::Test {
 protected:
  // The session must end for this `cause` while it waits for an answer.
  void ExpectEnd(const char* cause, double stage_sec = 60) {
    session_.BeginStage("grading", stage_sec);
    EXPECT_THAT([&] { session_.Call("reset"); }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause)));
  }

  void FloodWith(std::string bytes) {
    guest_->turn = [this, bytes = std::move(bytes)] { ::send(guest_->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL); };
  }

  std::shared_ptr<GuestWithPort> guest_ = std::make_shared<GuestWithPort>();
  Session session_{guest_, {}, /*max_outage_sec=*/0.1};
};

TEST_F(DataPort, RequestsCrossItAndAQuietGuestIsPinged) {
  std::vector<std::string> heard;
  guest_->turn = [&] {
    guest_->port->Read();
    while (const std::optional<Message> message = guest_->port->Receive()) {
      heard.push_back(message->type);
      if (message->type != "ping") continue;
      guest_->port->Send({"pong"});
      guest_->port->Send({"result", {{"id", "reset"}, {"result", 7}}});
    }
    guest_->port->Write();
  };
  EXPECT_EQ(session_.Call("reset"), 7);
  EXPECT_THAT(heard, testing::ElementsAre("requests", "ping"));
}

TEST_F(DataPort, AFloodOfGarbageIsRefused) {
  FloodWith(std::string(65536, '\xFF'));
  ExpectEnd("over the limit");
}

TEST_F(DataPort, AFloodOfMessagesRunsIntoTheDeadline) {
  guest_->turn = [&] {
    if (guest_->port->Backlog() == 0) {
      guest_->port->Send({"pong"});
      guest_->port->Send({"stream.data", {{"stream", "closed"}}, std::string(kChunkBytes, 'x')});
    }
    guest_->port->Write();
  };
  ExpectEnd("did not finish grading in time", 0.1);
}

TEST_F(DataPort, AFloodThatNobodyTakesIsBounded) {
  FloodWith(std::string(65536, '\0'));
  const auto pump = [&] {
    for (int turn = 0; turn < 1000; ++turn) session_.Pump();
  };
  EXPECT_THAT(pump, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("nobody asked for")));
}

TEST_F(DataPort, WhatAGuestDoesNotReadIsBounded) {
  const auto post = [&] {
    for (int turn = 0; turn < 16; ++turn, session_.Pump())
      session_.Post({"stream.data", {{"stream", "in"}}, std::string(kMaxMessageBytes / 2, 'x')});
  };
  EXPECT_THAT(post, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("stopped listening")));
}

TEST_F(DataPort, AGuestThatAnswersNoPingIsOutOfReach) {
  guest_->on_collect = [] { throw TransportError("the guest agent is silent"); };
  ExpectEnd("out of reach");
}

TEST_F(DataPort, ABusySupervisorIsNoOutageWhileTheGuestAgentAnswers) {
  guest_->on_collect = [&] {
    guest_->port->Send({"result", {{"id", "reset"}, {"result", 7}}});
    guest_->port->Write();
  };
  EXPECT_EQ(session_.Call("reset"), 7);
  EXPECT_EQ(session_.TakeOutageSec(), 0);
}

TEST_F(DataPort, AClosedPortEndsTheSession) {
  const auto handler = std::signal(SIGPIPE, SIG_IGN);  // As in `proctor`.
  guest_->port.reset();
  ExpectEnd("closed its data port");
  std::signal(SIGPIPE, handler);
}

}  // namespace
}  // namespace proctor
