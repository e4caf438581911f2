#include "controller/backends/qemu.h"

#include <atomic>
#include <mutex>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/backends/accelerator.h"
#include "controller/backends/fingerprint.h"
#include "controller/backends/saved_state.h"

namespace proctor {
namespace {

class QemuProvider final : public MachineProvider {
 public:
  explicit QemuProvider(BackendOptions options) : options_(std::move(options)), restores_(options_.saved_state) {}

  void Prepare(const Needs& needs, const std::filesystem::path& agent) override {
    const std::scoped_lock lock(mutex_);
    if (version_.empty()) {
      const std::string version = QemuVersion();
      image_ = EnsureImage({.packages = options_.packages, .agent = agent});
      version_ = version;
    }
    if (media_.contains(needs.packages)) return;
    const bool has_all = PackagesMissingFrom(image_.base, needs.packages).empty();
    media_[needs.packages] = has_all ? Medium() : EnsureMedium({.packages = needs.packages});
  }

  // The workspace goes by the channel, since a medium becomes part of the saved state.
  StartedMachine Start(const Needs& needs, const Tree& /*workspace*/) override {
    const Medium medium = [&] {
      const std::scoped_lock lock(mutex_);
      return media_.at(needs.packages);
    }();
    for (const std::filesystem::path& entry : {image_.layer, medium.iso.parent_path()}) MarkUsed(entry);
    VmConfig config;
    std::shared_ptr<QemuMachine> machine;
    WithAccelerator(options_.accel, [&](bool kvm) {
      config = ConfigFor(image_, needs, kvm);
      config.medium = medium.iso;
      machine = TryRestore(config, medium);
      if (!machine) machine = std::make_shared<QemuMachine>(config);
    });
    const bool restored = config.start == VmConfig::Start::kRestore;
    return {machine,
            {.restored = restored, .medium = restored ? "" : medium.manifest_sha256},
            {{"accelerator", config.kvm ? "kvm" : "tcg"},
             {"qemu", version_},
             {"memory_mb", config.memory_mb},
             {"cpus", UsableCpus(config.cpus, config.kvm)},
             {"image", {image_.base.filename(), image_.layer.filename()}},
             {"saved_state", restored ? Json(config.state.filename()) : Json()}},
            [machine, config, image = image_] {
              Json hashes = ImageHashes(image);
              if (!config.medium.empty()) hashes["medium.iso"] = HashOrNull(config.medium);
              if (!config.state.empty()) hashes.update(StateHashes(config.state));
              return Json{{"image", hashes}, {"configuration", VmConfiguration(machine->Configuration(), image)}};
            }};
  }

  std::string AgentPath() const override { return kGuestAgentDir; }

 private:
  // A boot isolates as well as a restore, so it may take its place.
  std::shared_ptr<QemuMachine> TryRestore(VmConfig& config, const Medium& medium) try {
    if (!restores_) return nullptr;
    VmConfig sized = config;
    sized.memory_mb = RestoredMemoryMb(config.memory_mb);
    std::shared_ptr<QemuMachine> machine = RestoreVm(sized, medium, version_);
    config = sized;
    return machine;
  } catch (const UnusableState& error) {
    if (restores_.exchange(false)) {
      fmt::print(stderr, "proctor: each VM boots anew, for lack of a saved state: {}\n", Printable(error.what()));
    }
    return nullptr;
  }

  BackendOptions options_;
  std::atomic<bool> restores_;
  std::mutex mutex_;
  std::string version_;
  Image image_;
  std::map<std::set<std::string>, Medium> media_;  // By a task's packages.
};

}  // namespace

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options) {
  return std::make_shared<QemuProvider>(options);
}

VmConfig ConfigFor(const Image& image, const Needs& needs, bool kvm) {
  return {.kernel = image.base / "vmlinuz",
          .initrd = image.base / "initrd",
          .root_disk = image.base / "root.ext4",
          .proctor_disk = image.layer / "proctor.ext4",
          .kvm = kvm,
          .memory_mb = needs.memory_mb,
          .cpus = needs.cpus};
}

}  // namespace proctor
