#include "host-shim/qemu.h"

#include <sys/socket.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/frame.h"
#include "common/wire/protocol.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

constexpr double kKvmBootSec = 60;
constexpr double kEmulatedBootSec = 300;
constexpr int kLongestPauseMs = 50;

std::string MailboxFile(const char* name) { return fmt::format("{}/{}", kMailboxDir, name); }

// In QEMU's options a comma is written twice.
std::string Drive(const std::filesystem::path& file, const char* options) {
  return fmt::format("file.driver=file,file.filename={},format=raw,if=virtio,{}", Join(Split(file.native(), ','), ",,"),
                     options);
}

}  // namespace

std::vector<std::string> QemuCommand(const VmConfig& config) {
  // clang-format off
  return {kQemuProgram, "-nodefaults", "-no-user-config", "-no-reboot",
          "-nic", "none",
          "-display", "none",
          "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
          "-machine", "q35,sata=off,smbus=off,i8042=off,vmport=off",
          "-accel", config.kvm ? "kvm" : "tcg",
          // Without nested virtualisation, which would expose more of the host's KVM.
          "-cpu", config.kvm ? "host,vmx=off,svm=off" : "max,la57=off",
          "-smp", std::to_string(UsableCpus(config.cpus, config.kvm)),
          "-m", std::to_string(config.memory_mb),
          "-kernel", config.kernel,
          "-initrd", config.initrd,
          "-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1",
          // The overlay is a temporary file that QEMU unlinks as soon as it has opened it.
          "-drive", Drive(config.root_disk, "snapshot=on"),
          "-drive", Drive(config.proctor_disk, "readonly=on"),
          "-device", "virtio-rng-pci",
          "-device", "virtio-serial-pci",
          "-chardev", "socket,id=agent,fd=3",
          "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
          "-serial", "stdio"};
  // clang-format on
}

QemuMachine::QemuMachine(const VmConfig& config) : QemuMachine(config, MakeSocketPair(SOCK_STREAM)) {}

QemuMachine::QemuMachine(const VmConfig& config, std::pair<Fd, Fd> ends)
    : qemu_(QemuCommand(config), {.shared = {ends.second.get()}}),
      agent_(std::move(ends.first), [this] { WatchConsole(); }) {
  ends.second.Close();
  const double deadline = Now() + (config.kvm ? kKvmBootSec : kEmulatedBootSec);
  try {
    agent_.Synchronise(deadline);
    AwaitSupervisor(deadline);
  } catch (const std::exception& error) {
    Died(error.what());
  }
}

void QemuMachine::AwaitSupervisor(double deadline) {
  for (;;) {
    try {
      agent_.ReadFile(MailboxFile(kToHostFile), kMaxCollectedText);
      return;
    } catch (const QgaRefusal&) {
      if (Now() > deadline) Fail("proctord did not start");
      WaitFor({}, kLongestPauseMs);
    }
  }
}

void QemuMachine::Deliver(std::string_view frame) try {
  agent_.WriteFile(MailboxFile(kToGuestFile), frame);
  pause_ms_ = 0;
} catch (const std::exception& error) {
  Died(error.what());
}

// The guest agent cannot call us, so we poll: at once while frames flow, and less often while nothing changes.
std::optional<std::string> QemuMachine::Collect(std::vector<pollfd> also) try {
  if (WaitFor(also, pause_ms_) && pause_ms_ > 0) {
    pause_ms_ = 0;
    return std::nullopt;
  }
  std::string frame = agent_.ReadFile(MailboxFile(kToHostFile), kMaxCollectedText);
  pause_ms_ = frame == last_frame_ ? std::min(pause_ms_ * 3 / 2 + 1, kLongestPauseMs) : 0;
  last_frame_ = frame;
  return frame;
} catch (const std::exception& error) {
  Died(error.what());
}

// It has no monitor, so its command line is all of it.
std::vector<std::string> QemuMachine::Configuration() const {
  std::vector<std::string> words = Split(ReadSmallFile(fmt::format("/proc/{}/cmdline", qemu_.pid())), '\0');
  words.pop_back();
  return words;
}

// QEMU does not exit after a KVM failure: it says so and pauses the guest.
void QemuMachine::WatchConsole() {
  if (qemu_.ReadOutput().empty()) return;
  const std::string& console = qemu_.output_tail();
  if (const size_t at = console.find("Oops: "); oops_.empty() && console.find('\n', at) != std::string::npos) {
    oops_ = Printable(TrimRight(console.substr(at, console.find('\n', at) - at)), 100);
  }
  for (const char* sign : {"KVM internal error", "KVM: entry failed", "kvm run failed"}) {
    if (console.find(sign) != std::string::npos) Fail("{}", sign);
  }
}

void QemuMachine::Died(std::string_view cause) {
  qemu_.ReadOutput();
  const std::string_view console = TrimRight(qemu_.output_tail());
  Fail("the VM failed: {}{}{}{}", cause, oops_.empty() ? "" : "; its kernel said " + oops_,
       console.empty() ? "" : "; its console ends: ",
       Printable(console.substr(console.size() - std::min<size_t>(console.size(), 600))));
}

}  // namespace proctor
