#include "host-shim/qga.h"

#include <array>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "host-shim/machine.h"

namespace proctor {
namespace {

// An empty object for anything that is not one.
Json ParseReply(std::string_view line) try {
  return ParseJsonObject(line, {.values = 1000});
} catch (const std::exception&) {
  return Json::object();
}

[[noreturn]] void HungUp() { Fail("the connection to the guest agent closed"); }

}  // namespace

QgaClient::QgaClient(Fd socket, std::function<void()> on_idle)
    : socket_(std::move(socket)), on_idle_(std::move(on_idle)) {
  SetNonBlocking(socket_);
}

void QgaClient::Synchronise(double timeout_sec) {
  const double deadline = Now() + timeout_sec;
  const int64_t id = ++serial_;
  in_step_ = false;
  Write("\xFF" + DumpJson({{"execute", "guest-sync-delimited"}, {"arguments", {{"id", id}}}}) + "\n", deadline);
  while (!in_step_) {  // The answer follows a 0xFF. Ours draws a parse error first.
    const std::string line = ReadLine(deadline);
    const size_t mark = line.rfind('\xFF');
    in_step_ = mark != std::string::npos && ParseReply(line.substr(mark + 1)).value("return", Json()) == id;
  }
}

Json QgaClient::Execute(const std::vector<Request>& requests, double timeout_sec) {
  if (!in_step_) Synchronise(timeout_sec);
  const double deadline = Now() + timeout_sec;
  int64_t expected = serial_;
  std::string text;
  for (const Request& request : requests) {
    text += DumpJson({{"execute", request.command}, {"arguments", request.arguments}, {"id", ++serial_}}) + "\n";
  }
  in_step_ = false;
  Write(text, deadline);
  Json reply;
  std::string refusal;
  for (const Request& request : requests) {
    reply = ParseReply(ReadLine(deadline));
    if (reply.value("id", Json()) != ++expected || reply.contains("return") == reply.contains("error")) {
      throw TransportError(fmt::format("the guest agent's answer to {} is malformed or another's", request.command));
    }
    if (!reply.contains("error") || !refusal.empty()) continue;
    const Json cause = reply["error"].is_object() ? reply["error"]["desc"] : Json();
    refusal = fmt::format("{}: {}", request.command, Printable(cause.is_string() ? cause.get<std::string>() : "", 300));
  }
  in_step_ = true;
  if (!refusal.empty()) throw QgaRefusal(refusal);
  return std::move(reply["return"]);
}

QgaClient::Ran QgaClient::Run(const std::vector<std::string>& argv, double timeout_sec) {
  const double deadline = Now() + timeout_sec;
  const Json command = {
      {"path", argv.at(0)}, {"arg", std::vector<std::string>(argv.begin() + 1, argv.end())}, {"capture-output", true}};
  const Json pid = Execute({{"guest-exec", command}}, timeout_sec).at("pid");
  for (int pause_ms = 1; Now() < deadline; pause_ms = std::min(pause_ms + 1, 200)) {
    const Json status = Execute({{"guest-exec-status", {{"pid", pid}}}}, deadline - Now());
    if (status.at("exited") == true) {
      return {status.value("exitcode", kExitFault), QgaBytes(status, "out-data") + QgaBytes(status, "err-data")};
    }
    WaitFor({}, pause_ms);
  }
  Fail("{} did not finish in the guest", argv[0]);
}

void QgaClient::Wait(short events, double deadline) {
  std::array<pollfd, 1> fds = {{{socket_.get(), events, 0}}};
  do {
    if (Now() > deadline) throw TransportError("the guest agent did not answer in time");
    on_idle_();
  } while (!WaitFor(fds, 100));
}

void QgaClient::Write(std::string_view text, double deadline) {
  while (!text.empty()) {
    Wait(POLLOUT, deadline);
    const ssize_t count = ::write(socket_.get(), text.data(), text.size());
    if (count < 0 && errno != EAGAIN) HungUp();
    if (count > 0) text.remove_prefix(static_cast<size_t>(count));
  }
}

std::string QgaClient::ReadLine(double deadline) {
  size_t end = received_.find('\n');
  while (end == std::string::npos) {
    if (received_.size() > kMaxReplyBytes) Fail("the guest agent's reply is longer than {} bytes", kMaxReplyBytes);
    Wait(POLLIN, deadline);
    std::array<char, 65536> buffer;
    const auto chunk = ReadSome(socket_.get(), buffer);
    if (chunk && chunk->empty()) HungUp();
    const size_t searched = received_.size();
    received_ += chunk.value_or("");
    end = received_.find('\n', searched);
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::string QgaBytes(const Json& result, const char* key) {
  if (result.is_object() && !result.contains(key)) return "";
  const bool is_text = result.is_object() && result.at(key).is_string();
  std::optional<std::string> bytes =
      is_text ? Base64Decode(result.at(key).get_ref<const std::string&>()) : std::nullopt;
  if (!bytes) throw TransportError("the guest agent sent malformed data");
  return std::move(*bytes);
}

}  // namespace proctor
