#pragma once

#include <functional>
#include <string>

namespace proctor {

// Calls `start` for KVM if a guest really runs there, and otherwise for emulation. `accel` may insist on either.
void WithAccelerator(const std::string& accel, const std::function<void(bool kvm)>& start);

// False if it is known that guests will be emulated.
bool ExpectsKvm(const std::string& accel);

// Makes the next start try KVM again.
void ForgetKvmVerdict();

}  // namespace proctor
