#include "host-shim/session.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/wall_clock.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kPreflightSec = 120;
constexpr double kRetransmitSec = 2;
constexpr double kBriefSec = 4;  // A healthy Proxmox may take a second or two for one exchange.
constexpr double kPingAfterSec = 1;
constexpr size_t kSeedBytes = 32;

Json AwaitResult(Session& session, const char* op) {
  std::optional<Message> answer;
  while (!(answer = session.Take())) session.Pump();
  const Json& fields = answer->fields;
  if ((answer->type != "result" && answer->type != "error") || fields.at("id") != op)
    Fail("expected an answer to '{}' from the guest, not '{}'", op, Printable(answer->type, 40));
  if (answer->type == "result") return fields.at("result");
  throw RequestError(Printable(fields.at("code").get<std::string>(), 40),
                     Printable(fields.at("message").get<std::string>(), 1000));
}

}  // namespace

Session::Session(std::shared_ptr<Machine> machine, SessionOptions options, double max_outage_sec)
    : machine_(std::move(machine)), options_(std::move(options)), max_outage_sec_(max_outage_sec) {
  BeginStage("the preflight", kPreflightSec);
  if (options_.restored)
    Request("renew", {{"id", "renew"}, {"unix_ms", UnixMilliseconds()}, {"seed", RandomHex(kSeedBytes)}});
  Request("hello", {{"id", "hello"}});
  if (options_.restored) AwaitResult(*this, "renew");  // Or the VM might share its random numbers with others.
  const Json facts = AwaitResult(*this, "hello");
  if (facts.at("protocol") != kProtocolVersion) Fail("the machine's proctord is from another release");
  facts_ = facts.get<MachineFacts>();
  if (options_.is_vm && facts_.interfaces != std::vector<std::string>{"lo"}) {
    Fail("the guest must have no network card, but it has: {}", Printable(Join(facts_.interfaces, ", "), 200));
  }
  if (!options_.data_iso.empty()) {
    BeginStage("checking its data ISO and installing packages", kMaxInstallSec);
    Call("iso.use", {{"sha256", options_.data_iso}});
  }
  // Last, because proctord answers no ping while it installs packages.
  if (Fd port = machine_->TakeDataPort()) {
    BeginStage("opening its data port", kPreflightSec);
    port_.emplace(std::move(port));
    heard_at_ = Now();
    Call("port.open");
  }
}

void Session::BeginStage(std::string name, double seconds) {
  stage_ = std::move(name);
  deadline_ = Now() + seconds;
  forgivable_sec_ = seconds + max_outage_sec_;
  attended_at_ = Now();
  credit_.Restart(*machine_);
}

void Session::ShortenStage(double seconds_from_now) { deadline_ = std::min(deadline_, Now() + seconds_from_now); }

void Session::RequireTimeWasGiven(double limit_sec) const {
  if (credit_.lag_sec() <= limit_sec / 3) return;
  Fail(
      "the host is too busy: a limit of {} s ran out, and the VM may have waited {:.1f} s of it for a CPU; use fewer "
      "jobs",
      limit_sec, std::min(credit_.lag_sec(), limit_sec));
}

void Session::Request(const char* op, Json arguments) {
  arguments["op"] = op;
  Post({"requests", {{"batch", Json::array({std::move(arguments)})}}});
}

Json Session::Call(const char* op, Json arguments) {
  arguments["id"] = op;
  Request(op, std::move(arguments));
  return AwaitResult(*this, op);
}

void Session::RequireSilence() {
  if (const std::optional<Message> message = Take())
    Fail("the guest sent '{}' out of turn", Printable(message->type, 40));
}

void Session::Write(Stream& stream, std::string_view bytes) {
  for (stream.Send(bytes); !bytes.empty(); stream.Send(bytes)) {
    Pump();
    RequireSilence();
  }
}

void Session::ReadToEnd(Stream& stream, const OnData& on_data) {
  for (;; Pump()) {
    RequireSilence();
    on_data(stream.received());
    stream.Consume(stream.received().size());
    if (stream.ended()) return;
  }
}

void Session::Post(const Message& message) {
  if (Backlog() > 4 * kMaxMessageBytes) Fail("the guest has stopped listening");
  port_in_use_ ? port_->Send(message) : link_.Send(message);
}

std::optional<Message> Session::Take() {
  for (;;) {
    std::optional<Message> message = link_.Receive();
    // The guest's first word on the port says that it has opened it.
    if (!message && port_ && (message = port_->Receive())) port_in_use_ = true;
    if (message && message->type == "fault") Fail("proctord: {}", Printable(message->bytes, 1000));
    if (message && message->type == "pong") continue;
    if (!message || !streams_.Handle(*message)) return message;
  }
}

void Session::Pump(std::vector<pollfd> also) {
  if (Now() > deadline_) Fail("the machine did not finish {} in time", stage_);
  credit_.Update(*machine_, *this, /*delivered=*/Backlog() == 0);
  const double began = Now();
  try {
    const bool answered = port_in_use_ ? ExchangeOverPort(std::move(also)) : ExchangeFrames(std::move(also));
    // To the guest it is an outage too when we stand still, as after Ctrl-Z.
    const double waited = (answered ? std::exchange(outage_sec_, 0) : 0) + Now() - attended_at_;
    if (waited > kBriefSec) past_outages_sec_ += waited;
  } catch (const TransportError& fault) {
    SitOut(fault, began);
  }
  attended_at_ = Now();
}

// These two return whether the guest was within reach.
bool Session::ExchangeFrames(std::vector<pollfd> also) {
  if (Now() >= next_retransmit_) link_.Retransmit();
  if (link_.HasNews()) {
    machine_->Deliver(link_.CurrentFrame());
    link_.MarkSent();
    next_retransmit_ = Now() + kRetransmitSec;
  }
  if (port_) also.push_back(port_->Watch());
  const std::optional<std::string> frame = machine_->Collect(std::move(also));
  if (frame) link_.Accept(*frame);
  if (port_) port_->Read();  // If it has closed, the next Collect() says why.
  return frame.has_value();
}

bool Session::ExchangeOverPort(std::vector<pollfd> also) {
  PortLink& port = port_.value();
  const bool had_room = HasRoom();
  const size_t read_before = port.bytes_read();
  const bool open = port.Write();
  also.push_back(port.Watch());
  if (open && had_room == HasRoom()) machine_->AwaitPort(also);
  if (!open || !port.Read()) {
    machine_->Collect({});  // It throws what is known of the cause.
    Fail("the VM closed its data port");
  }
  if (port.bytes_read() == read_before) {
    NoteSilence();
    return false;
  }
  heard_at_ = Now();
  pinged_at_.reset();
  return true;
}

// A guest that stands still must be told from one that has nothing to say, or its agent would lose that time.
void Session::NoteSilence() {
  if (pinged_at_ && Now() > *pinged_at_ + kBriefSec) {
    // An agent can keep proctord busy, as by leaving much to free, and must not get an outage for that. So the guest
    // agent decides. If it is silent too, the outage began with the ping.
    const double before = std::exchange(outage_sec_, std::max(outage_sec_, kBriefSec));
    machine_->Collect({});
    pinged_at_ = Now();
    outage_sec_ = before;
  }
  if (pinged_at_ || Now() < heard_at_ + kPingAfterSec) return;
  Post({"ping"});
  if (port_.value().Write()) pinged_at_ = Now();
}

void Session::SitOut(const TransportError& fault, double since) {
  WaitFor({}, static_cast<int>(std::min(outage_sec_ / 4, 1.0) * 1000));
  const double lost = Now() - since;
  outage_sec_ += lost;
  if (outage_sec_ > max_outage_sec_) Fail("the machine was out of reach for {:.0f} s: {}", outage_sec_, fault.what());
  deadline_ += std::min(lost, forgivable_sec_);
  forgivable_sec_ -= std::min(lost, forgivable_sec_);
}

}  // namespace proctor
