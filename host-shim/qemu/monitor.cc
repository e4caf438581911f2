#include "host-shim/qemu/monitor.h"

#include <array>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host-shim/interrupt.h"
#include "host-shim/qemu/command.h"

namespace proctor {
namespace {

constexpr double kMonitorPatienceSec = 60;

}  // namespace

Monitor::Monitor(Fd socket) : socket_(std::move(socket)), deadline_(Now() + kMonitorPatienceSec) {
  Execute("qmp_capabilities");
  Json capabilities;
  for (const char* name : {"events", "x-ignore-shared"})
    capabilities.push_back({{"capability", name}, {"state", true}});
  Execute("migrate-set-capabilities", {{"capabilities", capabilities}});
}

void Monitor::Save(const Fd& devices) {
  Execute("getfd", {{"fdname", "devices"}}, devices.get());
  Execute("migrate", {{"uri", "fd:devices"}});
  AwaitMigration();
}

void Monitor::Restore() {
  Execute("migrate-incoming", {{"uri", fmt::format("fd:{}", kQemuDevicesFd)}});
  AwaitMigration();
}

void Monitor::Execute(const char* command, const Json& arguments, int fd) {
  const std::string line = DumpJson({{"execute", command}, {"arguments", arguments}}) + "\n";
  if (fd < 0) WriteAll(socket_.get(), line, "QEMU's monitor");
#ifdef __linux__
  if (fd >= 0 && SendPacket(socket_.get(), line.data(), line.size(), std::array{fd}) != 0) Fail("QEMU has ended");
#endif
  for (Json reply; !reply.contains("return"); reply = Next()) {
    if (reply.contains("error")) Fail("QEMU refused {}: {}", command, reply["error"].value("desc", ""));
  }
}

void Monitor::AwaitMigration() {
  for (; migration_ != "completed"; Next()) {
    if (migration_ == "failed") Fail("QEMU could not move the VM's state");
  }
}

Json Monitor::Next() {
  while (received_.find('\n') == std::string::npos) {
    if (Now() > deadline_) Fail("QEMU's monitor did not answer in time");
    std::array<pollfd, 1> fds = {{{socket_.get(), POLLIN, 0}}};
    if (!WaitFor(fds, 100)) continue;
    std::array<char, 4096> buffer;
    const std::string_view chunk = ReadSome(socket_.get(), buffer).value();
    if (chunk.empty()) Fail("QEMU has ended");
    received_ += chunk;
  }
  const size_t end = received_.find('\n');
  Json message = ParseJsonObject(received_.substr(0, end));
  received_.erase(0, end + 1);
  if (message.value("event", "") == "MIGRATION") migration_ = message.at("data").at("status");
  return message;
}

}  // namespace proctor
