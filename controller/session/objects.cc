#include "controller/session/objects.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/session/guest_reports.h"
#include "controller/trials/event_handler.h"

namespace proctor::session {
namespace {

constexpr int64_t kMaxRecordedTrips = 20'000;  // Of one sandbox.

template <typename Object>
auto FindRunning(std::map<std::string, Object>& objects, const Json& name) {
  const auto found = objects.find(name.get<std::string>());
  if (found == objects.end()) Fail("'{}' is not running", Printable(name.get<std::string>(), 100));
  return found;
}

}  // namespace

void Objects::Note(const GuestRequest& request, const std::vector<StreamRef>& opened) {
  const Json& arguments = request.arguments;
  if (request.op == "reset") {
    sandboxes_.clear();
    execs_.clear();
    exits_.clear();
  }
  if (request.op == "exec") execs_[arguments.at("exec")] = opened;
  if (request.op == "sandbox.create") sandboxes_[arguments.at("sandbox")] = {opened, request.hold_sec};
  const auto sandbox = sandboxes_.find(arguments.value("sandbox", ""));
  if (sandbox == sandboxes_.end()) return;
  if (arguments.contains("port")) sandbox->second.ports[arguments["port"]] = request.stream_options;
  if (request.op == "sandbox.resume") sandbox->second.held_until.reset();
}

void Objects::Hear(const Message& event) {
  if (event.type == "exited") return HearOfExit(event.fields);
  const auto found = FindRunning(sandboxes_, event.fields.at("sandbox"));
  auto& [name, sandbox] = *found;
  if (event.type == "connected") return HearOfConnection(name, sandbox, event.fields);
  if (event.type == "tripped") return HearOfTrip(name, sandbox, event);
  if (event.type != "ended") Fail("there is no such event");
  const Json line = {{"event", "ended"}, {"sandbox", name}, {"outcome", CheckOutcome(event.fields.at("outcome"))}};
  streams_.Abandon(sandbox.streams);
  streams_.Move();
  client_.Print(line);
  sandboxes_.erase(found);
}

void Objects::HearOfExit(const Json& fields) {
  const auto found = FindRunning(execs_, fields.at("exec"));
  Exit exit{CheckExit(fields), {}};
  exit.line.update({{"event", "exited"}, {"exec", found->first}});
  for (const StreamRef& reference : found->second) {
    if (const auto stream = reference.lock()) exit.after.emplace_back(stream, stream->arrived());
  }
  streams_.Abandon(found->second);
  execs_.erase(found);
  exits_.push_back(std::move(exit));
  streams_.Move();
  PrintExits();
}

void Objects::PrintExits() {
  const auto is_printed = [](const std::pair<StreamRef, int64_t>& output) {
    const auto stream = output.first.lock();
    return !stream || stream->HasPrinted(output.second);
  };
  for (auto exit = exits_.begin(); exit != exits_.end();) {
    const bool ready = std::ranges::all_of(exit->after, is_printed);
    if (ready) client_.Print(exit->line);
    exit = ready ? exits_.erase(exit) : std::next(exit);
  }
}

void Objects::HearOfConnection(const std::string& name, Sandbox& sandbox, const Json& fields) {
  const auto port = sandbox.ports.find(fields.at("port"));
  if (port == sandbox.ports.end()) Fail("nothing listens on that port");
  const std::shared_ptr<ClientStream> stream = streams_.Connect(name, fields.at("stream"), port->second);
  std::erase_if(sandbox.streams, [](const StreamRef& other) { return other.expired(); });
  sandbox.streams.push_back(stream);
  client_.Print({{"event", "connected"}, {"sandbox", name}, {"port", port->first}, {"stream", stream->name()}});
}

// One that is left out is still counted in the outcome.
void Objects::HearOfTrip(const std::string& name, Sandbox& sandbox, const Message& event) {
  Json line = CheckTrip(event);
  if (line["response"] == "held") sandbox.held_until = Now() + sandbox.hold_sec;
  if (line["response"] == "recorded" && (++sandbox.trips > kMaxRecordedTrips || !client_.HasRoomForRecords())) return;
  const char* key = NameKey(line["kind"]);  // In evidence it may be "event", which here is taken.
  const Json tripped = line[key];
  line.erase(key);
  line.update({{"event", "tripped"}, {"sandbox", name}, {"name", tripped}});
  client_.Print(line);
}

std::vector<std::string> Objects::LapsedHolds() const {
  std::vector<std::string> names;
  for (const auto& [name, sandbox] : sandboxes_) {
    if (sandbox.held_until && Now() >= *sandbox.held_until) names.push_back(name);
  }
  return names;
}

// The sandbox keeps its name and its outcome until the client destroys it, as after any other end.
void Objects::Halt(const std::string& sandbox) {
  sandboxes_.at(sandbox).held_until.reset();
  guest_.Request("sandbox.stop", {{"sandbox", sandbox}});
}

}  // namespace proctor::session
