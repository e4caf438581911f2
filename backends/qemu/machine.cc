#include "backends/qemu/machine.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <limits>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/guest_paths.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr double kKvmBootSec = 60;
constexpr double kEmulatedBootSec = 300;
constexpr double kRestoreSec = 30;
constexpr int kPortWaitMs = 50;  // Less than kCpuWaitSampleSec, since the session samples between two waits.

}  // namespace

// Of each pair, the second is QEMU's.
struct QemuMachine::Ends {
  std::pair<Fd, Fd> agent = MakeSocketPair(SOCK_STREAM);
  std::pair<Fd, Fd> monitor = MakeSocketPair(SOCK_STREAM);
  std::pair<Fd, Fd> data = MakeSocketPair(SOCK_STREAM);
  Pipe console = MakePipe();
};

QemuMachine::QemuMachine(const VmConfig& config) : QemuMachine(config, Ends()) {}

QemuMachine::QemuMachine(const VmConfig& config, Ends ends)
    : state_(config.state),
      qemu_(QemuCommand(config),
            {.output = ends.console.write.get(),
             .shared = {ends.agent.second.get(), ends.monitor.second.get(), ends.data.second.get()}}),
      console_(std::move(ends.console.read)),
      agent_(std::move(ends.agent.first), [this] { Watch(); }),
      mailbox_(agent_),
      data_port_(std::move(ends.data.first)),
      uses_data_port_(config.uses_data_port) {
  ends.agent.second.Close();
  ends.monitor.second.Close();
  ends.data.second.Close();
  SetNonBlocking(data_port_);
  const bool restore = config.start == VmConfig::Start::kRestore;
  try {
    Monitor& monitor = monitor_.emplace(std::move(ends.monitor.first));
    cpu_wait_.emplace(qemu_.pid(), monitor.CpuThreads());
    if (restore)
      monitor.Restore(ReadUpTo(Open(state_ / kStateDevices, O_RDONLY).get(), std::numeric_limits<int>::max()));
    monitor.RequireRunning();
    restore ? agent_.Synchronise(kRestoreSec) : AwaitSupervisor(config.kvm ? kKvmBootSec : kEmulatedBootSec);
  } catch (const std::exception& error) {
    throw VmDidNotStart(Explain(error));
  }
}

void QemuMachine::AwaitSupervisor(double timeout_sec) {
  const double deadline = Now() + timeout_sec;
  for (agent_.Synchronise(timeout_sec); !mailbox_.Exists(timeout_sec); WaitFor({}, 100)) {
    if (Now() > deadline) Fail("proctord did not start");
  }
  for (; !HasDataPort(timeout_sec); WaitFor({}, 100)) {
    if (Now() > deadline) Fail("the guest has no data port");
  }
}

// udev names it, and proctord's service does not wait for udev.
bool QemuMachine::HasDataPort(double timeout_sec) try {
  const Json handle = agent_.Execute({{"guest-file-open", {{"path", kDataPortDevice}}}}, timeout_sec);
  agent_.Execute({{"guest-file-close", {{"handle", handle}}}}, timeout_sec);
  return true;
} catch (const QgaRefusal&) {
  return false;
}

void QemuMachine::Deliver(std::string_view frame) try { mailbox_.Deliver(frame); } catch (const TransportError&) {
  throw;
} catch (const std::exception& error) {
  Fail("{}", Explain(error));
}

std::optional<std::string> QemuMachine::Collect(std::vector<pollfd> also) try {
  return mailbox_.Collect(std::move(also));
} catch (const TransportError&) {
  throw;
} catch (const std::exception& error) {
  Fail("{}", Explain(error));
}

// QEMU keeps our end open when the guest closes its own, and only announces that. The announcement may be stale, so the
// mailbox decides. By the time that it is gone, proctord's last words are on the console.
void QemuMachine::AwaitPort(std::vector<pollfd>& fds) try {
  Watch();
  if (WaitFor(fds, kPortWaitMs) || !monitor_.value().data_port_closed()) return;
  if (!mailbox_.Exists(QgaClient::kTimeoutSec)) Fail("proctord has ended");
} catch (const TransportError&) {
  throw;
} catch (const std::exception& error) {
  Fail("{}", Explain(error));
}

void QemuMachine::AllowWriting(const std::set<std::string>& paths) try {
  if (!paths.empty()) mailbox_.AllowWriting(paths, kRestoreSec);
} catch (const std::exception& error) {
  Fail("{}", Explain(error));
}

void QemuMachine::Save() try {
  AwaitSupervisor(kRestoreSec);
  const std::filesystem::path file = state_ / kStateDevices;
  WriteAll(Open(file, O_WRONLY | O_CREAT | O_EXCL, 0666).get(), monitor_.value().Save(), file.native());
} catch (const std::exception& error) {
  Fail("{}", Explain(error));
}

// Only we hold its monitor, and we change no device, so its command line is all of it.
std::vector<std::string> QemuMachine::Configuration() const {
  std::vector<std::string> words = Split(ReadSmallFile(fmt::format("/proc/{}/cmdline", qemu_.pid())), '\0');
  words.pop_back();
  return words;
}

void QemuMachine::Watch() {
  console_.Drain();
  qemu_.ReadOutput();
  monitor_.value().Listen();
}

// QEMU gives the cause first, and may dump the registers after it.
std::string QemuMachine::Explain(const std::exception& error) {
  console_.Drain();
  qemu_.ReadOutput();
  const std::string said = Join(Split(TrimRight(qemu_.output_tail()), '\n'), " | ");
  return fmt::format("the VM failed: {}{}{}{}", error.what(), said.empty() ? "" : "; QEMU said: ", Printable(said, 400),
                     console_.Describe());
}

}  // namespace proctor
