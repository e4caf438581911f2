#include "controller/backends/qemu.h"

#include <sys/utsname.h>

#include <fstream>
#include <mutex>

#include "common/base/error.h"
#include "controller/backends/fingerprint.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

fs::path KvmVerdictFile() { return CacheDir() / "kvm-unusable"; }

// Another kernel or QEMU deserves another try.
std::string HostFingerprint() {
  utsname host{};
  ::uname(&host);
  const fs::path qemu = FindProgram(kQemuProgram).value_or("/");
  return fmt::format("{} {} {}\n", host.nodename, host.release, fs::last_write_time(qemu).time_since_epoch().count());
}

// Empty if KVM is worth trying.
std::string WhyNotKvm() {
  if (::access("/dev/kvm", R_OK | W_OK) != 0) return "/dev/kvm is missing or not yours to open";
  const bool failed = fs::exists(KvmVerdictFile()) && ReadSmallFile(KvmVerdictFile()) == HostFingerprint();
  return failed ? "no guest runs under KVM here" : "";
}

class QemuProvider final : public MachineProvider {
 public:
  explicit QemuProvider(BackendOptions options) : options_(std::move(options)) {}

  void Prepare(const Needs& needs, const fs::path& agent) override {
    const std::scoped_lock lock(mutex_);
    if (images_.contains(needs.packages)) return;
    std::set<std::string> packages = options_.packages;
    packages.insert(needs.packages.begin(), needs.packages.end());
    if (version_.empty()) version_ = QemuVersion();
    images_[needs.packages] = EnsureImage({.packages = packages, .agent = agent});
  }

  StartedMachine Start(const Needs& needs, const Tree& /*workspace*/) override {
    const Image image = images_.at(needs.packages);
    bool kvm = false;
    const std::shared_ptr<QemuMachine> machine = BootVm(image, needs, options_.accel, kvm);
    return {machine,
            {},
            {{"accelerator", kvm ? "kvm" : "tcg"},
             {"qemu", version_},
             {"memory_mb", needs.memory_mb},
             {"cpus", UsableCpus(needs.cpus, kvm)},
             {"image", {image.base.filename(), image.layer.filename()}}},
            [machine, image] {
              return Json{{"image", ImageHashes(image)},
                          {"configuration", VmConfiguration(machine->Configuration(), image)}};
            }};
  }

  std::string AgentPath() const override { return kGuestAgentDir; }

 private:
  std::mutex mutex_;
  BackendOptions options_;
  std::map<std::set<std::string>, Image> images_;
  std::string version_;
};

}  // namespace

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options) {
  return std::make_shared<QemuProvider>(options);
}

std::unique_ptr<QemuMachine> BootVm(const Image& image, const Needs& needs, const std::string& accel, bool& used_kvm) {
  const auto boot = [&](bool kvm) {
    used_kvm = kvm;
    return std::make_unique<QemuMachine>(VmConfig{image.base / "vmlinuz", image.base / "initrd",
                                                  image.base / "root.ext4", image.layer / "proctor.ext4", kvm,
                                                  needs.memory_mb, needs.cpus});
  };
  if (accel != "auto") return boot(accel == "kvm");
  const bool try_kvm = WhyNotKvm().empty();
  if (try_kvm) {
    try {
      return boot(true);
    } catch (const std::exception&) {
      // Whether KVM was to blame shows only when the same guest boots without it.
    }
  }
  std::unique_ptr<QemuMachine> machine = boot(false);
  if (try_kvm) std::ofstream(KvmVerdictFile()) << HostFingerprint();
  static bool told = false;
  if (!std::exchange(told, true)) {
    fmt::print(stderr, "proctor: {}, so the CPU is emulated and slow (--time-scale stretches time limits)\n",
               try_kvm ? "no guest runs under KVM here" : WhyNotKvm());
  }
  return machine;
}

void ForgetKvmVerdict() {
  std::error_code ignored;
  fs::remove(KvmVerdictFile(), ignored);
}

}  // namespace proctor
