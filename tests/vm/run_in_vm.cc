// Usage: run-in-vm PROGRAM... -- COMMAND...
// Boots the guest image with the PROGRAMs in /opt/proctor/bin, and runs COMMAND there as root through the guest agent.
#include <algorithm>
#include <cstdio>

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/error.h"
#include "controller/backends/qemu.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

constexpr double kPatienceSec = 900;

int Run(const std::vector<std::string>& words) {
  const auto separator = std::ranges::find(words, "--");
  if (words.end() - separator < 2) Fail("usage: run-in-vm PROGRAM... -- COMMAND...");
  bool kvm = false;
  const auto machine = BootVm(EnsureImage({.programs = {words.begin(), separator}}), {}, "auto", kvm);
  QgaClient& agent = machine->agent();
  const Json started = agent.Execute("guest-exec", {{"path", separator[1]},
                                                    {"arg", std::vector<std::string>(separator + 2, words.end())},
                                                    {"capture-output", true}});
  for (const double deadline = Now() + kPatienceSec; Now() < deadline; WaitFor({}, 500)) {
    const Json status = agent.Execute("guest-exec-status", {{"pid", started.at("pid")}});
    if (status.at("exited") != true) continue;
    for (const char* stream : {"out-data", "err-data"})
      fmt::print("{}", Base64Decode(status.value(stream, "")).value());
    return status.value("exitcode", kExitFault);
  }
  Fail("the command did not finish");
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  return proctor::Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return proctor::kExitFault;
}
