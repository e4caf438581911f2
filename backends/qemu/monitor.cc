#include "backends/qemu/monitor.h"

#include <sys/socket.h>

#include <array>

#include "backends/qemu/command.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/packet.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kMonitorTimeoutSec = 60;
constexpr size_t kMaxMonitorLine = size_t{1} << 20;

}  // namespace

Monitor::Monitor(Fd socket) : socket_(std::move(socket)) {
  SetNonBlocking(socket_);
  Execute("qmp_capabilities");
}

std::vector<pid_t> Monitor::CpuThreads() {
  std::vector<pid_t> threads;
  for (const Json& cpu : Execute("query-cpus-fast")) threads.push_back(cpu.at("thread-id"));
  return threads;
}

std::string Monitor::Save() {
  const Fd stream = BeginMigration("migrate");
  std::string devices;
  for (std::array<char, 65536> buffer;;) {
    Await(stream, POLLIN);
    const std::optional<std::string_view> chunk = ReadSome(stream.get(), buffer);
    if (chunk && chunk->empty()) break;
    devices += chunk.value_or("");
  }
  AwaitMigration();
  return devices;
}

void Monitor::Restore(std::string_view devices) {
  const Fd stream = BeginMigration("migrate-incoming");
  while (!devices.empty()) {
    Await(stream, POLLOUT);
    const ssize_t count = ::write(stream.get(), devices.data(), devices.size());
    if (count < 0 && errno != EAGAIN) Fail("QEMU refused the VM's state");
    if (count > 0) devices.remove_prefix(static_cast<size_t>(count));
  }
  AwaitMigration();
}

void Monitor::RequireRunning() {
  paused_ = Execute("query-status").at("running") != true;
  Listen();
}

void Monitor::Listen() {
  while (received_.find('\n') != std::string::npos || Receive()) {
    if (received_.find('\n') != std::string::npos) Next();
  }
  if (!disk_error_.empty())
    Fail("the host could not read or write its disk, in /var/tmp or the cache: {}", disk_error_);
  if (paused_) Fail("QEMU has paused the guest");
}

Json Monitor::Execute(const char* command, const Json& arguments, int fd) {
  deadline_ = Now() + kMonitorTimeoutSec;
  const std::string line = DumpJson({{"execute", command}, {"arguments", arguments}}) + "\n";
  if (fd < 0) WriteAll(socket_.get(), line, "QEMU's monitor");
#ifdef __linux__
  if (fd >= 0 && SendPacket(socket_.get(), line.data(), line.size(), std::array{fd}) != 0) Fail("QEMU has ended");
#endif
  for (;;) {
    Json reply = Next();
    if (reply.contains("error")) Fail("QEMU refused {}: {}", command, reply["error"].value("desc", ""));
    if (reply.contains("return")) return std::move(reply["return"]);
  }
}

// Through a socket, because QEMU 11 refuses the descriptor of a plain file, and 7.2 has no other way to name one.
Fd Monitor::BeginMigration(const char* command) {
  Json capabilities;
  for (const char* name : {"events", "x-ignore-shared"})
    capabilities.push_back({{"capability", name}, {"state", true}});
  Execute("migrate-set-capabilities", {{"capabilities", capabilities}});
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  SetNonBlocking(ends.first);
  Execute("getfd", {{"fdname", "devices"}}, ends.second.get());
  Execute(command, {{"uri", "fd:devices"}});
  return std::move(ends.first);
}

void Monitor::AwaitMigration() {
  for (; migration_ != "completed"; Next()) {
    if (migration_ == "failed") Fail("QEMU could not move the VM's state");
  }
}

void Monitor::Await(const Fd& socket, short events) const {
  std::array<pollfd, 1> fds = {{{socket.get(), events, 0}}};
  do {
    if (Now() > deadline_) Fail("QEMU's monitor did not answer in time");
  } while (!WaitFor(fds, 100));
}

bool Monitor::Receive() {
  if (received_.size() > kMaxMonitorLine) Fail("QEMU's monitor sent an endless line");
  std::array<char, 4096> buffer;
  const std::optional<std::string_view> chunk = ReadSome(socket_.get(), buffer);
  if (chunk && chunk->empty()) Fail("QEMU has ended");
  received_ += chunk.value_or("");
  return chunk.has_value();
}

Json Monitor::Next() {
  while (received_.find('\n') == std::string::npos) {
    if (!Receive()) Await(socket_, POLLIN);
  }
  const size_t end = received_.find('\n');
  Json message = ParseJsonObject(received_.substr(0, end));
  received_.erase(0, end + 1);
  const std::string event = message.value("event", "");
  if (event == "MIGRATION") migration_ = message.at("data").at("status");
  if (event == "BLOCK_IO_ERROR") disk_error_ = Printable(message.at("data").at("reason").get<std::string>(), 100);
  if (event == "STOP") paused_ = true;
  if (event == "VSERPORT_CHANGE" && message.at("data").at("id") == kQemuDataPortId)
    data_port_closed_ = message["data"].at("open") != true;
  return message;
}

}  // namespace proctor
