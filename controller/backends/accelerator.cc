#include "controller/backends/accelerator.h"

#include <sys/utsname.h>

#include <atomic>
#include <fstream>

#include "common/base/error.h"
#include "controller/image/cache.h"
#include "host-shim/process.h"
#include "host-shim/qemu/command.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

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
std::string WhyNotKvm() {
  if (::access("/dev/kvm", R_OK | W_OK) != 0) return "/dev/kvm is missing or not yours to open";
  const bool failed = fs::exists(KvmVerdictFile()) && ReadSmallFile(KvmVerdictFile()) == HostFingerprint();
  return failed ? "no guest runs under KVM here" : "";
}

}  // namespace

void WithAccelerator(const std::string& accel, const std::function<void(bool)>& start) {
  if (accel != "auto") return start(accel == "kvm");
  const bool try_kvm = WhyNotKvm().empty();
  try {
    if (try_kvm) return start(true);
  } catch (const std::exception&) {
    // Whether KVM was to blame shows only when the same guest boots without it.
  }
  start(false);
  if (try_kvm) std::ofstream(KvmVerdictFile()) << HostFingerprint();
  static std::atomic_flag told;
  if (!told.test_and_set()) {
    fmt::print(stderr, "proctor: {}, so the CPU is emulated and slow (--time-scale stretches time limits)\n",
               try_kvm ? "no guest runs under KVM here" : WhyNotKvm());
  }
}

bool ExpectsKvm(const std::string& accel) { return accel == "kvm" || (accel == "auto" && WhyNotKvm().empty()); }

void ForgetKvmVerdict() {
  std::error_code ignored;
  fs::remove(KvmVerdictFile(), ignored);
}

}  // namespace proctor
