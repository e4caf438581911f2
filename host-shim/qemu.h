#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "host-shim/machine.h"
#include "host-shim/process.h"
#include "host-shim/qga.h"

namespace proctor {

inline constexpr const char* kQemuProgram = "qemu-system-x86_64";

struct VmConfig {
  std::filesystem::path kernel;
  std::filesystem::path initrd;
  std::filesystem::path root_disk;
  std::filesystem::path proctor_disk;
  bool kvm = false;
  int64_t memory_mb = 0;
  int64_t cpus = 0;
};

// An emulated CPU can go on running code that another has just patched. Linux patches itself whenever a cgroup limit is
// set, and then dies with "Oops: int3".
inline int64_t UsableCpus(int64_t wanted, bool kvm) { return kvm ? wanted : 1; }

std::vector<std::string> QemuCommand(const VmConfig& config);

// A VM with no network card, whose only way out is the guest agent's port. It makes no file with a name, so there is
// nothing to clean up however we end. The constructor returns once proctord is up.
class QemuMachine final : public Machine {
 public:
  explicit QemuMachine(const VmConfig& config);

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;
  std::vector<std::string> Configuration() const;

  QgaClient& agent() { return agent_; }

 private:
  QemuMachine(const VmConfig& config, std::pair<Fd, Fd> ends);
  void AwaitSupervisor(double deadline);
  void WatchConsole();
  [[noreturn]] void Died(std::string_view cause);

  Process qemu_;
  QgaClient agent_;
  std::string oops_;  // The first line of a kernel's report, which its stack traces would push out of sight.
  std::string last_frame_;
  int pause_ms_ = 0;
};

}  // namespace proctor
