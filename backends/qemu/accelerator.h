#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace proctor {

// Chooses between KVM and emulation by starting a guest, and keeps to that choice, since their scores do not compare.
class AcceleratorChoice {
 public:
  explicit AcceleratorChoice(std::filesystem::path device) : device_(std::move(device)) {}

  // Only a VmDidNotStart counts against KVM, so nothing that a task or an agent does can.
  void Start(const std::function<void(bool kvm)>& start);

 private:
  std::filesystem::path device_;
  std::mutex mutex_;  // Held while the first guest starts.
  std::optional<bool> kvm_;
};

// With this process's one choice, unless `accel` insists on "kvm" or "tcg".
void WithAccelerator(const std::string& accel, const std::function<void(bool kvm)>& start);

// False if it is known that guests will be emulated.
bool ExpectsKvm(const std::string& accel);

// Makes the first start try KVM again.
void ForgetKvmVerdict();

}  // namespace proctor
