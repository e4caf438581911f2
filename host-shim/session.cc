#include "host-shim/session.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

constexpr double kPreflightSec = 120;
constexpr double kRetransmitSec = 2;
constexpr double kBriefSec = 4;  // A healthy Proxmox may take a second or two for one exchange.
constexpr size_t kSeedBytes = 32;

}  // namespace

Session::Session(std::shared_ptr<Machine> machine, Greeting greeting, double max_outage_sec)
    : machine_(std::move(machine)), greeting_(std::move(greeting)), max_outage_sec_(max_outage_sec) {
  BeginStage("the preflight", kPreflightSec);
  if (greeting_.restored) Send({"renew", {{"unix_ms", UnixMilliseconds()}}, RandomHex(kSeedBytes)});
  Send({"hello"});
  const Message ready = Expect("ready");
  if (ready.fields.at("protocol") != kProtocolVersion) Fail("the machine's proctord is from another release");
  facts_ = ready.fields.get<MachineFacts>();
  if (greeting_.is_vm && facts_.interfaces != std::vector<std::string>{"lo"}) {
    Fail("the guest must have no network card, but it has: {}", Printable(Join(facts_.interfaces, ", "), 200));
  }
  if (greeting_.medium.empty()) return;
  BeginStage("checking its medium and installing packages", kMaxInstallSec);
  Send({"medium", Json::object(), greeting_.medium});
  Expect("mounted");
}

void Session::BeginStage(std::string name, double seconds) {
  stage_ = std::move(name);
  deadline_ = Now() + seconds;
  forgivable_sec_ = seconds + max_outage_sec_;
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
  const double began = Now();
  try {
    if (link_.HasNews()) {
      machine_->Deliver(link_.CurrentFrame());
      link_.MarkSent();
      next_retransmit_ = Now() + kRetransmitSec;
    }
    if (const std::optional<std::string> frame = machine_->Collect(std::move(also))) {
      link_.Accept(*frame);
      if (const double waited = outage_sec_ + Now() - began; waited > kBriefSec) past_outages_sec_ += waited;
      outage_sec_ = 0;
    }
  } catch (const CarrierDown& fault) {
    SitOut(fault, began);
  }
}

void Session::SitOut(const CarrierDown& fault, double since) {
  WaitFor({}, static_cast<int>(std::min(outage_sec_ / 4, 1.0) * 1000));
  const double lost = Now() - since;
  outage_sec_ += lost;
  if (outage_sec_ > max_outage_sec_) Fail("the machine was out of reach for {:.0f} s: {}", outage_sec_, fault.what());
  deadline_ += std::min(lost, forgivable_sec_);
  forgivable_sec_ -= std::min(lost, forgivable_sec_);
}

}  // namespace proctor
