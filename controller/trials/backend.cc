#include "controller/trials/backend.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/fingerprint.h"
#include "host-shim/local.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kGuestOverheadMb = 512;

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

void RequireInstalled(const std::set<std::string>& packages) {
  for (const std::string& name : packages) {
    Process query({"dpkg-query", "--show", "--showformat=${db:Status-Status} ", name}, {});
    if (query.Wait() != 0 || std::ranges::count(Split(query.output_tail(), ' '), "installed") == 0) {
      Reject("the package {} is not installed here; install it, or use --backend qemu", name);
    }
  }
}

}  // namespace

Needs NeedsOf(const Task& task) {
  const Limits& agent = task.agent_policy.limits;
  const Limits& runner = task.runner_policy.limits;
  // Files live in the guest's memory: the tests, and the submission before, during and after a build.
  const int64_t files = Measure(task.tests, "").bytes + 3 * (Measure(task.workspace, "").bytes + kMaxAddedBytes);
  const bool two_runners =
      std::ranges::any_of(task.checks, [](const TaskCheck& check) { return !check.mutants.empty(); });
  return {task.packages,
          std::max(agent.memory_mb, (two_runners ? 2 : 1) * runner.memory_mb + task.scorer_policy.limits.memory_mb) +
              (files >> 20) + kGuestOverheadMb,
          std::clamp<int64_t>(std::llround(std::ceil(std::max(agent.cpus, runner.cpus))), 2, 64)};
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

Backend::Backend(BackendOptions options) : options_(std::move(options)) {
  if (is_local() && ::geteuid() != 0) Reject("--backend local needs root; the default, qemu, does not");
}

void Backend::Prepare(const Needs& needs) {
  largest_.memory_mb = std::max(largest_.memory_mb, needs.memory_mb);
  largest_.cpus = std::max(largest_.cpus, needs.cpus);
  if (images_.contains(needs.packages)) return;
  std::set<std::string> packages = options_.packages;
  packages.insert(needs.packages.begin(), needs.packages.end());
  if (is_local()) RequireInstalled(packages);
  if (!is_local() && qemu_version_.empty()) qemu_version_ = QemuVersion();
  images_[needs.packages] = is_local() ? Image() : EnsureImage({.packages = packages, .agent = agent_});
}

Session& Backend::Acquire(const Needs& needs) {
  const Image& image = images_.at(needs.packages);
  if (session_ && image == current_image_) return *session_;
  session_.reset();
  current_image_ = image;
  description_ = {{"source", "host"}, {"backend", options_.name}};
  if (is_local()) {
    session_ = std::make_unique<Session>(StartLocalMachine(), /*expect_no_network=*/false);
    return *session_;
  }
  const Needs& size = options_.reuse ? largest_ : needs;
  bool kvm = false;
  session_ = std::make_unique<Session>(BootVm(image, size, options_.accel, kvm), /*expect_no_network=*/true);
  description_.update({{"accelerator", kvm ? "kvm" : "tcg"},
                       {"qemu", qemu_version_},
                       {"memory_mb", size.memory_mb},
                       {"cpus", UsableCpus(size.cpus, kvm)},
                       {"image", {image.base.filename(), image.layer.filename()}}});
  return *session_;
}

Json Backend::Fingerprint() const {
  if (is_local()) return {{"image", ProgramHashes()}, {"configuration", nullptr}};
  return {{"image", ImageHashes(current_image_)},
          {"configuration", VmConfiguration(session_->machine().Configuration(), current_image_)}};
}

void Backend::Release(bool sound) {
  if (!sound || !options_.reuse) session_.reset();
}

std::string Backend::HelpersPath() const { return is_local() ? HelpersDir().native() : kSandboxHelpersDir; }

std::string Backend::Isolation() const { return is_local() ? "namespaces" : options_.reuse ? "shared-vm" : "vm"; }

}  // namespace proctor
