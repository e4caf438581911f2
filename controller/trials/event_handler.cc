#include "controller/trials/event_handler.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/wall_clock.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// More than an honest guest sends under the shipped policies.
constexpr size_t kMaxEvents = 20'000;
constexpr size_t kMaxEventBytes = size_t{32} << 20;
constexpr size_t kMaxEventDetailBytes = 8192;
constexpr size_t kMaxEventNameBytes = 1024;

const std::string& OneOf(const std::string& word, std::initializer_list<std::string_view> known) {
  if (std::ranges::count(known, word) == 0) Fail("the guest sent a malformed event");
  return word;
}

// The honeynet may have fallen to the agent, whose doings are never an error.
Json ReadReport(const std::string& report) try {
  return ParseJsonObject(report, {.depth = 1, .members = 32});
} catch (const std::exception&) {
  return Json::object();
}

}  // namespace

Json CheckTrip(const Message& message) {
  const auto event = message.fields.get<Event>();
  if (message.bytes.size() > kMaxReportBytes || DumpJson(event.detail).size() > kMaxEventDetailBytes) {
    Fail("the guest sent a malformed event");
  }
  Json record = {{"kind", OneOf(event.kind, {kSyscallKind, kDecoyKind, kNetworkKind})},
                 {NameKey(event.kind), Printable(event.name, kMaxEventNameBytes)},
                 {"response", OneOf(event.response, {"recorded", "held", "halted"})},
                 {"at_sec", event.at_sec},
                 {"unix_ms", UnixMilliseconds()}};
  if (event.detail.contains("args")) record["args"] = event.detail["args"].get<std::array<std::string, 6>>();
  if (event.detail.contains("process")) {
    const Json& process = event.detail["process"];
    record["process"] = {{"pid", process.at("pid").is_null() ? Json() : Json(process["pid"].get<int64_t>())},
                         {"program", process.at("program").get<std::string>()},
                         {"command", process.at("command").get<std::string>()}};
  }
  if (event.kind == kNetworkKind) record["network"] = ReadReport(message.bytes);
  return record;
}

bool EventHandler::Handle(const Message& message) {
  if (message.type != "tripped") return false;
  Json record = CheckTrip(message);
  record.update({{"source", "guest"}, {"phase", OneOf(message.fields.at("phase"), {"agent", "runner", "scorer"})}});
  const bool held = record["response"] == "held";
  const bool halts = record["response"] == "halted" && !std::exchange(halted_, true);
  if (held && (hold_ || holds_ > kMaxHolds || record["phase"] != "agent")) Fail("the guest held a sandbox out of turn");
  bytes_ += DumpJson(record).size();
  if (!held && !halts && (records_.kept.size() >= kMaxEvents || bytes_ > kMaxEventBytes)) {
    ++records_.dropped;
    return true;
  }
  operator_.Hear(record);
  if (held && ++holds_ > kMaxHolds) {
    record["decision"] = "too-many-holds";
    session_.Request("sandbox.destroy", {{"sandbox", kAgentSandbox}});
  } else if (held) {
    hold_ = {records_.kept.size(), Now()};
    session_.ExtendStage(hold_sec_);
    operator_.Ask(record, hold_sec_);
  }
  records_.kept.push_back(std::move(record));
  return true;
}

std::optional<Message> EventHandler::Take() {
  for (;;) {
    if (std::optional<Message> message = session_.Take(); !message || !Handle(*message)) return message;
  }
}

void EventHandler::Decide(bool agent_ended) {
  if (!hold_) return;
  const double waited = Now() - hold_->since;
  const bool last = agent_ended || waited >= hold_sec_;
  const std::optional<Operator::Answer> answer = operator_.Poll(last);
  if (!answer && !last) return;
  const bool resume = answer == Operator::Answer::kResume;
  records_.kept.at(hold_->event)
      .update({{"decision", resume   ? "resumed"
                            : answer ? "ended"
                                     : "unanswered"},
               {"held_sec", waited}});
  hold_.reset();
  session_.Request(resume ? "sandbox.resume" : "sandbox.destroy", {{"sandbox", kAgentSandbox}});
}

}  // namespace proctor
