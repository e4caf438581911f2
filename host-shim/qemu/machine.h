#pragma once

#include <string>
#include <vector>

#include "host-shim/process.h"
#include "host-shim/qemu/command.h"
#include "host-shim/qemu/mailbox.h"

namespace proctor {

// A VM with no network card, whose only way out is the guest agent's port. Unless it is to be saved, it makes no file
// with a name, so there is nothing to clean up however we end. The constructor returns once proctord is up.
class QemuMachine final : public Machine {
 public:
  explicit QemuMachine(const VmConfig& config);

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;

  // Read anew from the running QEMU.
  std::vector<std::string> Configuration() const;
  // Completes the state of a VM that was booted to be saved. It is of no further use.
  void Save();

  QgaClient& agent() { return agent_; }

 private:
  struct Ends;
  QemuMachine(const VmConfig& config, Ends ends);
  void AwaitSupervisor(double patience_sec);
  void WatchConsole();
  [[noreturn]] void Died(std::string_view cause);

  std::filesystem::path state_;
  Process qemu_;
  Fd monitor_;
  QgaClient agent_;
  QgaMailbox mailbox_;
  std::string oops_;  // The first line of a kernel's report, which its stack traces would push out of sight.
};

}  // namespace proctor
