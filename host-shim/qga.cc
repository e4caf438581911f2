#include "host-shim/qga.h"

#include <array>

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

constexpr double kReplyPatienceSec = 120;

[[noreturn]] void HungUp() { Fail("the connection to the guest agent closed"); }

}  // namespace

QgaClient::QgaClient(Fd socket, std::function<void()> on_idle)
    : socket_(std::move(socket)), on_idle_(std::move(on_idle)) {
  SetNonBlocking(socket_);
}

void QgaClient::Synchronise(double deadline) {
  const int64_t id = ++serial_;
  Write("\xFF" + DumpJson({{"execute", "guest-sync-delimited"}, {"arguments", {{"id", id}}}}) + "\n", deadline);
  for (;;) {  // The answer follows a 0xFF. Ours draws a parse error first.
    const std::string line = ReadLine(deadline);
    const size_t mark = line.rfind('\xFF');
    if (mark != std::string::npos && ParseJsonObject(line.substr(mark + 1)).value("return", Json()) == id) return;
  }
}

Json QgaClient::Execute(const std::string& command, const Json& arguments) {
  const double deadline = Now() + kReplyPatienceSec;
  const int64_t id = ++serial_;
  Write(DumpJson({{"execute", command}, {"arguments", arguments}, {"id", id}}) + "\n", deadline);
  Json reply = ParseJsonObject(ReadLine(deadline));
  if (reply.value("id", Json()) != id) Fail("the guest agent answered another request than {}", command);
  if (reply.contains("error")) {
    throw QgaRefusal(fmt::format("{}: {}", command, Printable(reply["error"].value("desc", ""), 300)));
  }
  return std::move(reply.at("return"));
}

void QgaClient::WriteFile(const std::string& path, std::string_view bytes) {
  const auto handle = Execute("guest-file-open", {{"path", path}, {"mode", "w"}}).get<int64_t>();
  Execute("guest-file-write", {{"handle", handle}, {"buf-b64", Base64Encode(bytes)}});
  Execute("guest-file-close", {{"handle", handle}});
}

std::string QgaClient::ReadFile(const std::string& path, size_t limit) {
  const auto handle = Execute("guest-file-open", {{"path", path}, {"mode", "r"}}).get<int64_t>();
  const Json read = Execute("guest-file-read", {{"handle", handle}, {"count", limit}});
  Execute("guest-file-close", {{"handle", handle}});
  std::optional<std::string> bytes = Base64Decode(read.value("buf-b64", ""));
  if (!bytes || bytes->size() > limit) Fail("the guest agent sent a malformed file");
  return std::move(*bytes);
}

void QgaClient::Wait(short events, double deadline) {
  std::array<pollfd, 1> fds = {{{socket_.get(), events, 0}}};
  do {
    if (Now() > deadline) Fail("the guest agent did not answer in time");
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

}  // namespace proctor
