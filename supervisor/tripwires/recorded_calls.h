#pragma once

#include "common/base/fd.h"
#include "supervisor/tripwires/tripwire.h"

namespace proctor {

// System calls of the recorded class, by seccomp's user notification. Each is refused.
class RecordedCalls final : public Tripwire {
 public:
  explicit RecordedCalls(Fd listener) : listener_(std::move(listener)) {}

  int fd() const override { return listener_.get(); }
  std::optional<Trip> Take() override;
  void Release() override;

 private:
  Fd listener_;
  uint64_t waiting_ = 0;
};

}  // namespace proctor
