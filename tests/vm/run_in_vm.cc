// Usage: run-in-vm PROGRAM... -- COMMAND...
// Restores a guest with the PROGRAMs in /opt/proctor/bin, and runs COMMAND there as root through the guest agent.
#include <algorithm>
#include <cstdio>

#include "common/base/error.h"
#include "controller/backends/accelerator.h"
#include "controller/backends/fingerprint.h"
#include "controller/backends/qemu.h"
#include "controller/backends/saved_state.h"

namespace proctor {
namespace {

constexpr double kPatienceSec = 900;

int Run(const std::vector<std::string>& words) {
  const auto separator = std::ranges::find(words, "--");
  if (words.end() - separator < 2) Fail("usage: run-in-vm PROGRAM... -- COMMAND...");
  const Image image = EnsureImage({.programs = {words.begin(), separator}});
  std::shared_ptr<QemuMachine> machine;
  WithAccelerator("auto", [&](bool kvm) {
    VmConfig config = ConfigFor(image, {}, kvm);
    machine = RestoreVm(config, {}, QemuVersion());
  });
  const Session renewed(machine, {.restored = true});
  const QgaClient::Ran ran = machine->agent().Run({separator + 1, words.end()}, kPatienceSec);
  fmt::print("{}", ran.output);
  return ran.status;
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  return proctor::Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return proctor::kExitFault;
}
