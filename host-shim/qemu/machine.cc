#include "host-shim/qemu/machine.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "host-shim/interrupt.h"
#include "host-shim/qemu/monitor.h"

namespace proctor {
namespace {

constexpr double kKvmBootSec = 60;
constexpr double kEmulatedBootSec = 300;
constexpr double kRestoreSec = 30;

}  // namespace

// Of each pair, the second is QEMU's.
struct QemuMachine::Ends {
  explicit Ends(const VmConfig& config)
      : devices(
            Open(config.start == VmConfig::Start::kRestore ? config.state / kStateDevices : "/dev/null", O_RDONLY)) {}

  std::pair<Fd, Fd> agent = MakeSocketPair(SOCK_STREAM);
  std::pair<Fd, Fd> monitor = MakeSocketPair(SOCK_STREAM);
  Fd devices;
};

QemuMachine::QemuMachine(const VmConfig& config) : QemuMachine(config, Ends(config)) {}

QemuMachine::QemuMachine(const VmConfig& config, Ends ends)
    : state_(config.state),
      qemu_(QemuCommand(config), {.shared = {ends.agent.second.get(), ends.monitor.second.get(), ends.devices.get()}}),
      agent_(std::move(ends.agent.first), [this] { WatchConsole(); }),
      mailbox_(agent_) {
  ends.agent.second.Close();
  ends.monitor.second.Close();
  if (config.start == VmConfig::Start::kBootToSave) monitor_ = std::move(ends.monitor.first);
  try {
    if (config.start == VmConfig::Start::kRestore) {
      Monitor(std::move(ends.monitor.first)).Restore();
      agent_.Synchronise(kRestoreSec);
    } else {
      AwaitSupervisor(config.kvm ? kKvmBootSec : kEmulatedBootSec);
    }
  } catch (const std::exception& error) {
    Died(error.what());
  }
}

void QemuMachine::AwaitSupervisor(double patience_sec) {
  const double deadline = Now() + patience_sec;
  for (agent_.Synchronise(patience_sec); !mailbox_.Exists(patience_sec); WaitFor({}, 100)) {
    if (Now() > deadline) Fail("proctord did not start");
  }
}

void QemuMachine::Deliver(std::string_view frame) try { mailbox_.Deliver(frame); } catch (const CarrierDown&) {
  throw;
} catch (const std::exception& error) {
  Died(error.what());
}

std::optional<std::string> QemuMachine::Collect(std::vector<pollfd> also) try {
  return mailbox_.Collect(std::move(also));
} catch (const CarrierDown&) {
  throw;
} catch (const std::exception& error) {
  Died(error.what());
}

void QemuMachine::Save() try {
  AwaitSupervisor(kRestoreSec);
  Monitor(std::move(monitor_)).Save(Open(state_ / kStateDevices, O_WRONLY | O_CREAT | O_EXCL, 0666));
} catch (const std::exception& error) {
  Died(error.what());
}

// No monitor is open while a trial runs, so its command line is all of it.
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
