#include "backends/qemu/accelerator.h"

#include <sys/utsname.h>

#include "backends/image/cache.h"
#include "backends/qemu/machine.h"
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKvmDevice = "/dev/kvm";
constexpr int kKvmTries = 2;
constexpr auto kKvmVerdictLife = std::chrono::hours(24);

// The nodes of a cluster share a cache.
fs::path KvmVerdictFile() {
  utsname host{};
  ::uname(&host);
  return CacheDir() / fmt::format("kvm-unusable-{}", host.nodename);
}

// Another kernel or QEMU deserves another try.
std::string HostFingerprint() {
  utsname host{};
  ::uname(&host);
  const fs::path qemu = FindProgram(kQemuProgram).value_or("/");
  return fmt::format("{} {}\n", host.release, fs::last_write_time(qemu).time_since_epoch().count());
}

// Empty if KVM is worth trying.
std::string WhyNotKvm(const fs::path& device = kKvmDevice) {
  if (::access(device.c_str(), R_OK | W_OK) != 0) return device.native() + " is missing or not yours to open";
  std::error_code none;
  const auto stored = fs::last_write_time(KvmVerdictFile(), none);
  if (none || std::chrono::abs(fs::file_time_type::clock::now() - stored) > kKvmVerdictLife) return "";
  const std::string verdict = ReadSmallFile(KvmVerdictFile());
  const std::string host = HostFingerprint();
  if (!verdict.starts_with(host) || verdict == host) return "";
  return fmt::format("no guest ran under KVM here within the last day ({}; `proctor doctor` tries again)",
                     Printable(verdict.substr(host.size()), 200));
}

void StoreKvmVerdict(const std::string& cause) try {
  ReplaceFile(KvmVerdictFile(), HostFingerprint() + cause);
} catch (const std::exception& error) {
  fmt::print(stderr, "proctor: warning: the next run will try KVM again: {}\n", Printable(error.what()));
}

// Starts the first guest, and says whether it runs under KVM.
bool StartFirstGuest(const fs::path& device, const std::function<void(bool)>& start) {
  const std::string known = WhyNotKvm(device);
  std::string cause;
  for (int tries = 0; known.empty() && tries < kKvmTries; ++tries) {
    try {
      start(true);
      return true;
    } catch (const VmDidNotStart& error) {
      cause = error.what();
      fmt::print(stderr, "proctor: try {} of {} under KVM: {}\n", tries + 1, kKvmTries, Printable(cause, 300));
    }
  }
  start(false);  // Whether KVM was to blame shows only when the same guest starts without it.
  if (known.empty()) StoreKvmVerdict(cause);
  fmt::print(stderr, "proctor: {}, so the CPU is emulated and slow (--time-scale stretches time limits)\n",
             known.empty() ? "no guest runs under KVM here" : known);
  return false;
}

}  // namespace

void AcceleratorChoice::Start(const std::function<void(bool)>& start) {
  std::unique_lock lock(mutex_);
  if (!kvm_) {
    kvm_ = StartFirstGuest(device_, start);
    return;
  }
  lock.unlock();
  start(*kvm_);
}

void WithAccelerator(const std::string& accel, const std::function<void(bool)>& start) {
  static AcceleratorChoice choice(kKvmDevice);
  accel == "auto" ? choice.Start(start) : start(accel == "kvm");
}

bool ExpectsKvm(const std::string& accel) { return accel == "kvm" || (accel == "auto" && WhyNotKvm().empty()); }

void ForgetKvmVerdict() {
  std::error_code ignored;
  fs::remove(KvmVerdictFile(), ignored);
}

}  // namespace proctor
