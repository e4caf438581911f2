#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <functional>

#include "host-shim/session.h"

// The other end of a session or of a stream, for tests that must choose what it says.
namespace proctor {

inline void ExpectFault(const std::function<void()>& action, const std::string& cause) {
  EXPECT_THAT(action, testing::ThrowsMessage<std::exception>(testing::HasSubstr(cause)));
}

inline Message StreamData(const char* stream, std::string bytes) {
  return {"stream.data", {{"stream", stream}}, std::move(bytes)};
}
inline Message StreamCredit(const char* stream, const Json& bytes) {
  return {"stream.credit", {{"stream", stream}, {"bytes", bytes}}};
}
inline Message StreamEnd(const char* stream, const Json& total) {
  return {"stream.end", {{"stream", stream}, {"total", total}}};
}

struct QueuedOutbox final : Outbox {
  bool HasRoom() const override { return messages.size() < 4; }
  void Post(const Message& message) override { messages.push_back(message); }
  std::deque<Message> messages;
};

inline Message NextMessage(Session& session) {
  for (;; session.Pump()) {
    if (std::optional<Message> message = session.Take()) return std::move(*message);
  }
}

// It answers each request that has an id, and does nothing else unless told to.
class StandInGuest final : public Machine {
 public:
  void Say(const Message& message) { link_.Send(message); }

  void Deliver(std::string_view frame) override {
    link_.Accept(frame);
    while (const std::optional<Message> message = link_.Receive()) Hear(*message);
    if (down()) throw TransportError("the line is down");
  }

  std::optional<std::string> Collect(std::vector<pollfd> /*also*/) override {
    if (down()) throw TransportError("the line is down");
    if (link_.Backlog() == 0) on_idle();
    return link_.CurrentFrame();
  }

  double TakeCpuWaitSec() override { return std::exchange(cpu_wait_sec, 0); }

  MachineFacts facts{kProtocolVersion, "", "", "v2", 0, {"lo"}};
  std::string refused_op;
  std::vector<std::string> ops;  // Of the requests so far.
  double cpu_wait_sec = 0;
  std::function<void(const Message&)> on_message = [](const Message& /*no_request*/) {};
  std::function<void()> on_idle = [] {};              // The host has all that it has said.
  std::function<bool()> down = [] { return false; };  // Then a frame crosses, and the call throws.

 private:
  void Hear(const Message& message) {
    if (message.type != "requests") return on_message(message);
    for (const Json& request : message.fields.at("batch")) {
      const std::string& op = ops.emplace_back(request.at("op"));
      if (!request.contains("id")) continue;
      if (op == refused_op) {
        Say({"error", {{"id", request["id"]}, {"code", kWrongStateCode}, {"message", "refused " + op}}});
      } else {
        Say({"result", {{"id", request["id"]}, {"result", op == "hello" ? Json(facts) : Json::object()}}});
      }
    }
  }

  Link link_;
};

}  // namespace proctor
