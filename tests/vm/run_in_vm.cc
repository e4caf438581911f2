// Usage: run-in-vm [--as-saved] PROGRAM... -- [COMMAND...]
// Restores a guest with the PROGRAMs in /opt/proctor/bin, and runs COMMAND there as root through the guest agent.
// --as-saved leaves out the renewal that every trial's VM gets.
#include <algorithm>
#include <cstdio>

#include "backends/fingerprint.h"
#include "backends/qemu/accelerator.h"
#include "backends/qemu/provider.h"
#include "backends/qemu/saved_state.h"
#include "common/base/error.h"

namespace proctor {
namespace {

constexpr double kTimeoutSec = 900;
constexpr int64_t kMemoryMb = 4096;  // As for a task with the default limits, whose saved state then serves.

int Run(std::vector<std::string> words) {
  const bool renew = words.empty() || words[0] != "--as-saved";
  if (!renew) words.erase(words.begin());
  const auto separator = std::ranges::find(words, "--");
  if (separator == words.end()) Fail("usage: run-in-vm [--as-saved] PROGRAM... -- [COMMAND...]");
  const Image image = EnsureImage({.programs = {words.begin(), separator}});
  std::shared_ptr<QemuMachine> machine;
  WithAccelerator("auto", [&](bool kvm) {
    VmConfig config = ConfigFor(image, {.memory_mb = kMemoryMb}, kvm);
    machine = RestoreVm(config, {}, QemuVersion());
  });
  const Session greeted(machine, {.restored = renew});
  if (separator + 1 == words.end()) return 0;
  const QgaClient::Ran ran = machine->agent().Run({separator + 1, words.end()}, kTimeoutSec);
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
