#include "controller/session/serve.h"

#include <cmath>

#include "common/base/clock.h"
#include "common/text/text.h"
#include "controller/session/exchange.h"
#include "controller/session/guest_reports.h"

namespace proctor::session {
namespace {

constexpr double kLastAnswersSec = 5;

// The guest takes every message at once, so waiting for it never means waiting for the client.
bool WantsInput(const Session& guest, const ClientLines& client) {
  return guest.HasRoom() && client.HasRoomForAnswers();
}

void AcceptLines(const Session& guest, ClientLines& client, Exchange& exchange) {
  client.Read();
  while (WantsInput(guest, client)) {
    const std::optional<std::string> line = client.Next();
    if (!line) return;
    exchange.Accept(*line);
  }
}

// `driver` is null without containers.
void Converse(Session& guest, ClientLines& client, Exchange& exchange, containers::Driver* driver) {
  guest.BeginStage("the session", INFINITY);
  const auto wait = [&] {
    std::vector<pollfd> fds = client.Watch(WantsInput(guest, client));
    if (driver != nullptr) driver->Move(fds);
    guest.Pump(std::move(fds));
  };
  for (double deadline = INFINITY;; wait()) {
    while (const std::optional<Message> message = guest.Take()) {
      if (driver == nullptr || !driver->Claim(*message)) exchange.Hear(*message);
    }
    for (bool was_full = true; was_full;) {
      AcceptLines(guest, client, exchange);
      exchange.Move();
      was_full = !client.HasRoomForData();
      client.Flush();
      was_full = was_full && client.HasRoomForData();
    }
    exchange.EndLapsedHolds();
    if (client.input_ended()) deadline = std::min(deadline, Now() + kLastAnswersSec);
    if (client.output_closed() || Now() > deadline || (client.input_ended() && !exchange.has_unanswered())) return;
  }
}

void ServeOn(Session& guest, ClientLines& client, const RunPolicies& policies, const Json& machine,
             const ContainerOptions& options) {
  Json description = DescribeSession(guest.facts(), machine);
  std::optional<Containers> containers;
  description["hosts"] = options.task.container ? containers.emplace(guest, options).Describe() : Json::array();
  Exchange exchange(guest, client, policies, description);
  for (const Json& host : description["hosts"]) exchange.Adopt(host["sandbox"], options.task.agent_policy.hold_sec);
  description["event"] = "ready";
  client.Print(description);
  Converse(guest, client, exchange, containers ? &containers->driver() : nullptr);
  exchange.CancelAll("the session has ended");
}

}  // namespace

void Serve(const BackendOptions& options, const MachineSpec& spec, const RunPolicies& policies,
           const ContainerOptions& containers) {
  ClientLines client(STDIN_FILENO, STDOUT_FILENO);
  std::optional<Backend> backend(std::in_place, options);
  backend->Prepare(spec);
  Session& guest = backend->Acquire(spec);
  std::optional<std::string> fault;
  try {
    ServeOn(guest, client, policies, {{"backend", options.name}, {"isolation", backend->Isolation()}}, containers);
  } catch (const std::exception& error) {
    fault = Printable(error.what(), 1000);
    client.Print({{"event", "fault"}, {"message", *fault}});
  }
  backend.reset();  // First, for the client may never read again.
  client.Drain();
  if (fault) Fail("{}", *fault);  // Whatever it was, it is no mistake on the command line.
}

}  // namespace proctor::session
