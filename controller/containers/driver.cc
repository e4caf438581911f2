#include "controller/containers/driver.h"

#include <sys/socket.h>

#include <array>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/record.h"
#include "common/text/text.h"
#include "controller/trials/transfer.h"

namespace proctor::containers {
namespace {

// An agent chooses how much there is to walk or to free, and must not get an error for that.
constexpr double kRequestSec = 3600;
constexpr size_t kKeptTailBytes = kMaxDetailBytes;
constexpr size_t kMaxChangeListBytes = size_t{kMaxChanges} * (2 * kMaxPathBytes + 300);
constexpr int kMaxTries = 4 * kMaxHolds;

// Once the socket's other end has gone, output is dropped.
void MoveThroughSocket(Command& command, std::vector<pollfd>& fds) {
  const int socket = command.socket.get();
  Stream& out = command.out_stream;
  if (const std::string_view bytes = out.received(); !bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0 || errno != EAGAIN) out.Consume(count < 0 ? bytes.size() : static_cast<size_t>(count));
  }
  if (!out.received().empty()) fds.push_back({socket, POLLOUT, 0});
  std::optional<Stream>& in = command.in_stream;
  if (!in || in->Room() == 0) return;
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = ::recv(socket, buffer.data(), in->Room(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return in.reset();
  std::string_view bytes(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
  in->Send(bytes);
  fds.push_back({socket, POLLIN, 0});
}

}  // namespace

std::string Command::DescribeEnd() const {
  const Outcome& end = outcome.value();
  const std::vector<std::string> lines = (err.total != 0 ? err : out).LastLines(kMaxReasonBytes);
  return (end.end == "timeout"  ? "ran out of time"
          : end.end == "oom"    ? "ran out of memory"
          : end.end != "exited" ? "was stopped"
          : end.signal != 0     ? fmt::format("was killed by signal {}", end.signal)
                                : fmt::format("exited with status {}", end.exit_code)) +
         (lines.empty() ? "" : ": " + Printable(Join(lines, " | ")));
}

void Driver::Move(std::vector<pollfd>& fds) {
  std::erase_if(commands_, [&](const auto& item) {
    Command& command = *item.second;
    command.socket ? MoveThroughSocket(command, fds) : ReadOutput(command, command.out_stream, command.out);
    ReadOutput(command, command.err_stream, command.err);
    return command.outcome && command.out_stream.ended() && command.err_stream.ended();
  });
  for (auto& [sandbox, tunnel] : tunnels_) {
    if (tunnel.Move()) store_.Reap();
    tunnel.Watch(fds);
  }
}

void Driver::Await(const std::function<bool()>& condition) {
  EventHandler& handler = grader_.handler;
  for (;;) {
    while (const std::optional<Message> message = handler.Take()) Hear(*message);
    std::vector<pollfd> fds;
    Move(fds);
    if (!pausing_) handler.Decide(ended_.contains(kAgentSandbox));
    if (endpoint_) {
      endpoint_->Move(handler.holding());
      handler.listener().Watch(*lease_);
      endpoint_->tunnel.Watch(fds);
    }
    if (condition()) return;
    session_.Pump(std::move(fds));
  }
}

bool Driver::Claim(const Message& message) {
  const Json& fields = message.fields;
  const auto command = message.type == "exited" ? commands_.find(fields.at("exec")) : commands_.end();
  const bool is_download =
      message.type == "connected" && fields.at("port") == kStorePort && tunnels_.contains(fields.at("sandbox"));
  if (!is_download && (command == commands_.end() || command->second->outcome)) return false;
  Hear(message);
  return true;
}

void Driver::Hear(const Message& message) {
  const Json& fields = message.fields;
  if (message.type == "connected") return Accept(fields);
  if ((message.type == "result" || message.type == "error") && awaited_ && fields.at("id") == *awaited_) {
    awaited_.reset();
    answer_ = message;
  } else if (message.type == "ended" && tunnels_.contains(fields.at("sandbox"))) {
    ended_[fields["sandbox"]] = ReadOutcome(fields.at("outcome"));
  } else if (message.type == "exited" && commands_.contains(fields.at("exec"))) {
    Json outcome = Outcome();
    outcome.update(fields);
    commands_.at(fields["exec"])->outcome = ReadOutcome(outcome);
  } else {
    Fail("the guest sent '{}' out of turn", Printable(message.type, 40));
  }
}

void Driver::Accept(const Json& connection) {
  const auto tunnel = tunnels_.find(connection.at("sandbox"));
  if (tunnel == tunnels_.end()) Fail("the guest sent a connection from no sandbox");
  const std::string stream = connection.at("stream");
  if (connection.at("port") == kEndpointPort && endpoint_) return endpoint_->Accept(stream);
  // A socket with no peer ends its connection at once.
  const bool is_served = connection["port"] == kStorePort && store_is_open;
  tunnel->second.Add(stream, is_served ? store_.Connect() : MakeSocketPair(SOCK_STREAM).first);
}

// It keeps the start and the end.
void Driver::ReadOutput(Command& command, Stream& stream, Output& output) const {
  const std::string_view bytes = stream.received();
  if (bytes.empty()) return;
  if (command.on_output && &stream == &command.out_stream) command.on_output(bytes);
  const size_t room = (static_cast<size_t>(grader_.task.agent_policy.limits.output_kb) << 10) - output.kept.size();
  output.kept += bytes.substr(0, room);
  output.tail += bytes.substr(std::min(room, bytes.size()));
  output.tail.erase(0, output.tail.size() - std::min(output.tail.size(), kKeptTailBytes));
  output.total += std::ssize(bytes);
  stream.Consume(bytes.size());
}

Json Driver::Call(const char* op, Json arguments, const std::function<void()>& meanwhile) {
  session_.BeginStage(fmt::format("the request {}", op), kRequestSec);
  awaited_ = ++serial_;
  arguments["id"] = serial_;
  session_.Request(op, std::move(arguments));
  Await([&] {
    if (meanwhile) meanwhile();
    return answer_.has_value();
  });
  const Message answer = std::exchange(answer_, std::nullopt).value();
  if (answer.type == "result") return answer.fields.at("result");
  throw RequestError(Printable(answer.fields.at("code").get<std::string>(), 40),
                     Printable(answer.fields.at("message").get<std::string>(), 1000));
}

void Driver::Send(const char* op, Json arguments, std::string_view bytes) {
  Stream stream(session_.streams(), fmt::format("sent-{}", serial_));
  arguments["stream"] = stream.id();
  bool sent = false;
  Call(op, std::move(arguments), [&] {
    stream.Send(bytes);
    if (bytes.empty() && !std::exchange(sent, true)) stream.End();
  });
}

void Driver::Receive(const char* op, Json arguments, const OnData& on_data) {
  Stream stream(session_.streams(), fmt::format("received-{}", serial_), kBulkWindowBytes);
  arguments["stream"] = stream.id();
  Call(op, std::move(arguments), [&] {
    on_data(stream.received());
    stream.Consume(stream.received().size());
  });
  if (!stream.ended()) Fail("the guest answered {} before it had sent all", op);
}

void Driver::Place(const std::string& volume, const std::string& path, const Tree& files, bool fresh) {
  Json arguments = {{"volume", volume}, {"path", path}, {"fresh", fresh}};
  if (files.empty()) return void(Call("volume.place", std::move(arguments)));
  std::string bytes;
  TreeEncoder encoder([&](std::string_view piece) { bytes += piece; });
  Emit(files, encoder);
  encoder.End();
  Send("volume.place", std::move(arguments), bytes);
}

TreeCollector Driver::Get(const std::string& volume, const Words& paths, int64_t bytes, int64_t entries) {
  TreeCollector collector(bytes, entries);
  TreeDecoder decoder(collector);
  Receive("volume.get", {{"volume", volume}, {"paths", paths}, {"bytes", bytes}, {"files", entries}},
          [&](std::string_view piece) { decoder.Add(piece); });
  if (!decoder.done()) Fail("a tree from the guest was cut short");
  return collector;
}

std::vector<FileChange> Driver::Changes(const std::string& volume, const std::optional<Words>& paths, bool hashes) {
  Json arguments = {{"volume", volume}, {"hashes", hashes}};
  if (paths) arguments["paths"] = *paths;
  std::string records;
  Receive("volume.changes", std::move(arguments), [&](std::string_view piece) {
    records += piece;
    if (records.size() > kMaxChangeListBytes) Fail("the guest listed too many changes");
  });
  std::vector<FileChange> changes;
  for (std::string_view rest = records; !rest.empty();) {
    const FileChange& change = changes.emplace_back(TakeRecord<FileChange>(rest));
    if (!IsPlainRelativePath(change.path) || change.kind > FileChange::Kind::kSpecial ||
        std::ssize(changes) > kMaxChanges)
      Fail("the guest sent a malformed list of changes");
  }
  return changes;
}

void Driver::Apply(const std::string& volume, const Words& paths, const std::string& source) {
  if (paths.empty()) return;
  Json arguments = {{"volume", volume}};
  if (!source.empty()) arguments["source"] = source;
  const std::string end(1, '\0');
  Send("volume.apply", std::move(arguments), Join(paths, end) + end);
}

void Driver::CreateSandbox(const std::string& sandbox, Json arguments) {
  tunnels_.try_emplace(sandbox, session_.streams());
  ended_.erase(sandbox);
  arguments.update({{"sandbox", sandbox}, {"joinable", true}});
  Call("sandbox.create", std::move(arguments));
}

// A hold that is ended destroys the agent's sandbox, perhaps just now.
Outcome Driver::DestroySandbox(const std::string& sandbox) {
  try {
    Call("sandbox.destroy", {{"sandbox", sandbox}});
  } catch (const RequestError& error) {
    if (error.code != kNotFoundCode) throw;
  }
  return ended_.at(sandbox);
}

const Outcome* Driver::EndOf(const std::string& sandbox) const {
  return ended_.contains(sandbox) ? &ended_.at(sandbox) : nullptr;
}

// A refusal for the sandbox's state means that the news of a hold, or of its end, is on its way.
void Driver::WhenFree(const std::string& sandbox, const std::function<void()>& request) {
  for (int tries = 0; tries < kMaxTries; ++tries) {
    session_.BeginStage("a hold", grader_.task.agent_policy.hold_sec + kStageSlackSec);
    Await([&] { return !grader_.handler.holding(); });
    if (ended_.contains(sandbox)) return;
    try {
      return request();
    } catch (const RequestError& error) {
      if (error.code != kWrongStateCode && !ended_.contains(sandbox)) throw;
    }
    Sleep(0.1);
  }
  Fail("a sandbox neither runs nor ends");
}

CommandPointer Driver::Start(const std::string& sandbox, const Words& argv, const Phase& phase, OnData on_output,
                             Fd socket) {
  auto command = std::make_shared<Command>(session_.streams(), fmt::format("command-{}", ++serial_));
  command->on_output = std::move(on_output);
  Json arguments = {{"exec", command->name},
                    {"sandbox", sandbox},
                    {"argv", argv},
                    {"environment", phase.variables},
                    {"stdout", command->out_stream.id()},
                    {"stderr", command->err_stream.id()}};
  command->socket = std::move(socket);
  if (command->socket) arguments["stdin"] = command->name + ".in";
  if (!phase.user.empty()) arguments["user"] = phase.user;
  if (phase.timeout_sec > 0)
    arguments["timeout_sec"] = std::clamp(phase.timeout_sec * grader_.time_scale, 0.01, kMaxSeconds);
  commands_[command->name] = command;
  bool started = false;
  WhenFree(sandbox, [&] {
    Call("exec", arguments);
    started = true;
    // Only now, for the guest drops what comes on a stream that it has not opened.
    if (command->socket) command->in_stream.emplace(session_.streams(), arguments["stdin"]);
  });
  if (!started) command->outcome = Outcome{.end = "stopped", .violations = {}};
  return command;
}

// An answer to a hold would end the pause too, so none is given meanwhile.
void Driver::Pause(const std::string& sandbox) {
  WhenFree(sandbox, [&] {
    pausing_ = true;
    const std::shared_ptr<void> afterwards(nullptr, [&](void* /*nothing*/) { pausing_ = false; });
    Call("sandbox.pause", {{"sandbox", sandbox}});
    if (grader_.handler.holding()) throw RequestError(kWrongStateCode, "it is held");
  });
}

void Driver::Resume(const std::string& sandbox) {
  WhenFree(sandbox, [&] { Call("sandbox.resume", {{"sandbox", sandbox}}); });
}

void Driver::AwaitEnd(const Command& command, const char* stage, double timeout_sec) {
  const double limit_sec = timeout_sec * grader_.time_scale;
  session_.BeginStage(stage, 2 * limit_sec + kStageSlackSec + grader_.task.agent_policy.hold_sec);
  Await([&] { return command.outcome.has_value(); });
  if (const auto found = commands_.find(command.name); found != commands_.end()) found->second->on_output = nullptr;
  if (command.outcome.value().end == "timeout") session_.RequireTimeWasGiven(limit_sec);
}

void Driver::Sleep(double seconds, const std::function<bool()>& enough) {
  session_.BeginStage("a pause", seconds + kStageSlackSec);
  Await([&, until = Now() + seconds] { return Now() >= until || (enough && enough()); });
}

void Driver::OpenEndpoint(ModelLease& lease, const CommandPointer& agent) {
  lease_ = &lease;
  endpoint_.emplace(session_, lease, grader_.time_scale, [this, &agent] {
    if (agent) session_.Request("kill", {{"exec", agent->name}});
  });
}

void Driver::CloseEndpoint() {
  if (endpoint_) endpoint_->tunnel.Close();
  endpoint_.reset();
}

}  // namespace proctor::containers
