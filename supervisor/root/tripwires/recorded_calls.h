#pragma once

#include "supervisor/root/tripwires/tripwire.h"

namespace proctor::supervisor {

// System calls of the recorded class, by seccomp's user notification. Each is refused. An allowed sysinfo comes
// the same way, and is answered with the sandbox's own memory.
class RecordedCalls final : public Tripwire {
 public:
  RecordedCalls(Fd listener, int64_t sysinfo_bytes)
      : listener_(std::move(listener)), memory_bytes_(static_cast<uint64_t>(sysinfo_bytes)) {}

  int fd() const override { return listener_.get(); }
  std::optional<Trip> Take(pid_t& pid) override;
  void Release() override;

 private:
  void Answer(int error);
  int WriteSystemInfo(uint32_t pid, uint64_t address);

  Fd listener_;
  uint64_t memory_bytes_;
  uint64_t waiting_ = 0;
};

}  // namespace proctor::supervisor
