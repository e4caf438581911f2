#pragma once

#include <string>
#include <vector>

#include "backends/qemu/command.h"
#include "backends/qemu/console.h"
#include "backends/qemu/cpu_wait.h"
#include "backends/qemu/monitor.h"
#include "common/host/process.h"
#include "host-shim/mailbox.h"

namespace proctor {

// A VM failed before it heard of any task.
class VmDidNotStart : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A VM with no network card, whose only ways out are the guest agent's port and the data port. Unless it is to be
// saved, it makes no file with a name, so there is nothing to clean up however we end. The constructor returns once
// proctord is up.
class QemuMachine final : public Machine {
 public:
  explicit QemuMachine(const VmConfig& config);

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;
  Fd TakeDataPort() override { return uses_data_port_ ? std::move(data_port_) : Fd(); }
  void AwaitPort(std::vector<pollfd>& fds) override;
  double TakeCpuWaitSec() override { return cpu_wait_.value().TakeSec(); }

  // As in MachineSpec. No saved state has them.
  void AllowWriting(const std::set<std::string>& paths);
  // Read anew from the running QEMU.
  std::vector<std::string> Configuration() const;
  // Completes the state of a VM that was booted to be saved. It is of no further use.
  void Save();

  QgaClient& agent() { return agent_; }

 private:
  struct Ends;
  QemuMachine(const VmConfig& config, Ends ends);
  void AwaitSupervisor(double timeout_sec);
  bool HasDataPort(double timeout_sec);
  void Watch();
  std::string Explain(const std::exception& error);

  std::filesystem::path state_;
  Process qemu_;
  GuestConsole console_;
  std::optional<Monitor> monitor_;
  std::optional<CpuWait> cpu_wait_;
  QgaClient agent_;
  QgaMailbox mailbox_;
  Fd data_port_;
  bool uses_data_port_;
};

}  // namespace proctor
