#include "supervisor/service/session/session.h"

#include <sys/socket.h>

#include <array>

#include "common/base/error.h"
#include "common/config/json_node.h"
#include "common/text/text.h"

namespace proctor::supervisor::service {
namespace {

// So that a request which is wrong on arrival still fails in its turn.
Job Rethrow(std::exception_ptr error) {
  std::rethrow_exception(error);
  co_return;
}

}  // namespace

void Session::Step() {
  while (const std::optional<Message> message = channel.Take()) {
    if (message->type == "requests") {
      Accept(message->fields.at("batch"));
    } else if (message->type == "waited") {
      context.root.Call(Request::kCredit, message->fields.at("sec").get<double>());
      waited_sec += message->fields.at("sec").get<double>();
    } else if (message->type == "ping") {
      channel.Post({"pong"});
    } else if (!streams.Handle(*message)) {
      Fail("unknown message '{}'", Printable(message->type, 40));
    }
  }
  for (Batch& batch : batches_) Advance(batch);
  batches_.remove_if([](const Batch& batch) { return batch.empty(); });
}

void Session::Accept(const Json& requests) {
  size_t pending = requests.size();
  for (const Batch& batch : batches_) pending += batch.size();
  const bool too_many = requests.size() > kMaxBatchRequests || pending > kMaxPendingRequests;
  // Requests that wait for ever must not keep out those that end them.
  const Json only = requests.size() == 1 && requests[0].is_object() ? requests[0].value("op", Json()) : Json();
  Batch& batch = batches_.emplace_back();
  for (const Json& request : requests) {
    const Json id = request.is_object() ? request.value("id", Json()) : Json();
    if (too_many && only != "reset" && only != "sandbox.stop") {
      Refuse(id, kLimitCode,
             fmt::format("a batch has at most {} requests, and {} may be under way", kMaxBatchRequests,
                         kMaxPendingRequests));
      continue;
    }
    Pending& next = batch.emplace_back();
    next.id = id;
    try {
      Prepare(request, next);
    } catch (const std::exception&) {
      next.job.emplace(Rethrow(std::current_exception()));
    }
  }
  Advance(batch);  // Before the next message, which may be about what it makes.
  if (batch.empty()) batches_.pop_back();
}

void Session::Prepare(const Json& request, Pending& pending) {
  const Json op = request.is_object() ? request.value("op", Json()) : Json();
  pending.compound = op == "agent" || op == "grade" || op == "runners";
  if (op == "agent") return void(pending.job.emplace(RunAgent(*this, request.get<AgentRequest>())));
  if (op == "grade") return void(pending.job.emplace(RunGrading(*this, request.get<GradeRequest>())));
  if (op == "runners") return void(pending.job.emplace(RunRunners(*this, request.get<GradeRequest>())));
  pending.arguments = ToNode(request, "the request");
  const std::string name = pending.arguments.Get("op").OneOf(OperationNames());
  std::erase_if(pending.arguments.children, [](const Node& node) { return node.key == "op" || node.key == "id"; });
  pending.job.emplace(FindOperation(name)(*this, pending.arguments, pending.result));
}

void Session::Advance(Batch& batch) {
  for (running_ = &batch; !batch.empty(); batch.pop_front()) {
    Pending& first = batch.front();
    try {
      if (!first.job.value().Step()) return;
      if (!first.id.is_null()) channel.Post({"result", {{"id", first.id}, {"result", first.result}}});
      continue;
    } catch (const RequestError& error) {
      if (first.compound) throw;
      Refuse(first.id, error.code, error.what());
    } catch (const InputError& error) {
      if (first.compound) throw;
      Refuse(first.id, kInvalidCode, CauseOf(error));
    }
    batch.pop_front();
    return Cancel(batch, "an earlier request of its batch failed");
  }
}

void Session::Cancel(Batch& batch, const std::string& why) {
  for (; !batch.empty(); batch.pop_front()) Refuse(batch.front().id, kCancelledCode, why);
  Job::progressed = true;
}

void Session::Refuse(const Json& id, const std::string& code, const std::string& message) {
  if (!id.is_null()) channel.Post({"error", {{"id", id}, {"code", code}, {"message", Printable(message, 1000)}}});
}

void Session::Reset() {
  for (Batch& batch : batches_) {
    if (&batch != running_) Cancel(batch, "the session was reset");
  }
  context.loop.CancelAll();
  execs.clear();
  live_execs = 0;
  sandboxes.clear();
  volumes.clear();
  context.root.Call(Request::kConfirmEmpty);
}

StreamPointer Session::OpenStream(const std::string& name, size_t window) {
  if (streams.contains(name)) throw RequestError(kExistsCode, fmt::format("the stream '{}' is open", name));
  size_t connections = 0;
  for (const auto& item : sandboxes) connections += item.second->tunnel.size();
  if (streams.size() >= kMaxStreams + connections)
    throw RequestError(kLimitCode, fmt::format("a session has at most {} streams", kMaxStreams));
  return std::make_shared<Stream>(streams, name, window);
}

std::shared_ptr<NamedSandbox> Session::AddSandbox(const std::string& name) {
  if (sandboxes.contains(name)) throw RequestError(kExistsCode, fmt::format("the sandbox '{}' exists", name));
  if (sandboxes.size() >= kMaxSandboxes)
    throw RequestError(kLimitCode, fmt::format("a session has at most {} sandboxes", kMaxSandboxes));
  fresh = false;
  auto named = std::make_shared<NamedSandbox>(context, streams);
  return sandboxes[name] = named;
}

std::function<void(Event)> Session::TripReporter(std::string sandbox, std::string phase) {
  return [this, sandbox = std::move(sandbox), phase = std::move(phase)](Event event) {
    Message message{"tripped", event, std::move(event.report)};
    message.fields.update({{"sandbox", sandbox}, {"phase", phase}});
    channel.Post(message);  // The event log bounds how many there are.
  };
}

Job Session::StartSandbox(std::string name, std::shared_ptr<NamedSandbox> named, SandboxOptions options,
                          std::string phase) {
  options.on_tripped = TripReporter(name, std::move(phase));
  const uint16_t port = options.setup.port;
  co_await named->sandbox->Start(std::move(options));
  if (named->sandbox->listener) named->listeners[port] = std::move(named->sandbox->listener);
  named->started = true;
  context.loop.Start(Serve(std::move(name), std::move(named)));
}

bool Session::AcceptConnection(const std::string& name, Tunnel& tunnel, uint16_t port, const Fd& listener) {
  Fd socket(tunnel.CanAdd() ? ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1);
  if (!socket) return false;
  const std::string stream = fmt::format("{}/{}", name, ++connections_);
  tunnel.Add(stream, std::move(socket));
  channel.Post({"connected", {{"sandbox", name}, {"port", port}, {"stream", stream}}});
  return true;
}

// Carries its connections, and tells the host of its end.
Job Session::Serve(std::string name, std::shared_ptr<NamedSandbox> named) {
  Tunnel& tunnel = named->tunnel;
  const auto move = [&] {
    const size_t before = tunnel.size();
    tunnel.Move();
    if (tunnel.size() < before) Job::progressed = true;  // Another may be waiting to be accepted.
    tunnel.Watch(context.loop.watched());
  };
  co_await Until([&] {
    for (const auto& [port, listener] : named->listeners) {
      if (tunnel.CanAdd() && channel.HasRoom() && context.loop.Ready(listener.get(), POLLIN))
        AcceptConnection(name, tunnel, port, listener);
    }
    return move(), named->sandbox->outcome().has_value();
  });
  Outcome outcome = WithPeak(named->sandbox->outcome().value());
  outcome.gave_up_a_call = tunnel.Unanswered() != 0;
  if (named->ends_its_connections) tunnel.Close();
  for (const auto& [port, listener] : std::exchange(named->listeners, {})) {
    while (!named->ends_its_connections && AcceptConnection(name, tunnel, port, listener)) {
    }
  }
  Message ended{"ended"};
  ended.fields["sandbox"] = name;
  ended.fields["outcome"] = outcome;
  channel.Post(ended);
  named->outcome = std::move(outcome);
  co_await Until([&] { return move(), tunnel.size() == 0; });
}

// Not from getrusage, whose figure includes the process that forked us.
Outcome Session::WithPeak(Outcome outcome) const {
  constexpr std::string_view kPeak = "VmHWM:";
  for (const Fd& file : context.statuses) {
    std::array<char, 4096> buffer;
    const std::string status(
        buffer.data(),
        static_cast<size_t>(Check(::pread(file.get(), buffer.data(), buffer.size(), 0), "read a status")));
    outcome.supervisor_peak_kb += std::stoll(status.substr(status.find(kPeak)).substr(kPeak.size()));
  }
  return outcome;
}

}  // namespace proctor::supervisor::service
