#include "host-shim/session.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {
namespace {

constexpr double kPreflightSec = 120;
constexpr double kRetransmitSec = 2;

}  // namespace

Session::Session(std::unique_ptr<Machine> machine, bool expect_no_network) : machine_(std::move(machine)) {
  BeginStage("the preflight", kPreflightSec);
  Send({"hello"});
  const Message ready = Expect("ready");
  if (ready.fields.at("protocol") != kProtocolVersion) Fail("the machine's proctord is from another release");
  facts_ = ready.fields.get<MachineFacts>();
  if (expect_no_network && facts_.interfaces != std::vector<std::string>{"lo"}) {
    Fail("the guest must have no network card, but it has: {}", Printable(Join(facts_.interfaces, ", "), 200));
  }
}

void Session::BeginStage(std::string name, double seconds) {
  stage_ = std::move(name);
  deadline_ = Now() + seconds;
}

void Session::Send(const Message& message) {
  link_.Send(message);
  while (!HasRoom()) {
    Pump();
    if (Take()) Fail("the guest answered in the middle of a request");
  }
}

void Session::Post(const Message& message) {
  if (link_.Backlog() > 4 * kMaxMessageBytes) Fail("the guest has stopped listening");
  link_.Send(message);
}

Message Session::Receive() {
  for (;;) {
    if (std::optional<Message> message = Take()) return std::move(*message);
    Pump();
  }
}

Message Session::Expect(std::string_view type) {
  Message message = Receive();
  if (message.type != type) Fail("expected '{}' from the guest, not '{}'", type, Printable(message.type, 40));
  return message;
}

std::optional<Message> Session::Take() {
  std::optional<Message> message = link_.Receive();
  if (message && message->type == "fault") Fail("proctord: {}", Printable(message->bytes, 1000));
  return message;
}

void Session::Pump(std::vector<pollfd> also) {
  if (Now() > deadline_) Fail("the machine did not finish {} in time", stage_);
  if (Now() >= next_retransmit_) link_.Retransmit();
  if (link_.HasNews()) {
    machine_->Deliver(link_.CurrentFrame());
    link_.MarkSent();
    next_retransmit_ = Now() + kRetransmitSec;
  }
  if (const std::optional<std::string> frame = machine_->Collect(std::move(also))) link_.Accept(*frame);
}

}  // namespace proctor
