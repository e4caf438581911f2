#include "backends/qemu/provider.h"

#include <atomic>
#include <mutex>

#include "backends/fingerprint.h"
#include "backends/image/root_image.h"
#include "backends/qemu/accelerator.h"
#include "backends/qemu/saved_state.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

std::map<std::string, std::string> DiskNumbers(const MachineSpec& spec) {
  std::map<std::string, std::string> numbers;
  for (const std::filesystem::path& image : spec.images)
    numbers.emplace(image.filename(), std::to_string(numbers.size()));
  return numbers;
}

class QemuProvider final : public MachineProvider {
 public:
  explicit QemuProvider(BackendOptions options) : options_(std::move(options)), restores_(options_.saved_state) {}

  void Prepare(const MachineSpec& spec) override {
    const std::scoped_lock lock(mutex_);
    if (version_.empty()) version_ = QemuVersion();
    if (!images_.contains(spec.folders))
      images_.emplace(spec.folders, EnsureImage({.packages = options_.packages, .folders = spec.folders}));
    if (data_isos_.contains(spec.packages)) return;
    const bool has_all = PackagesMissingFrom(images_.at(spec.folders).base, spec.packages).empty();
    data_isos_[spec.packages] = has_all ? DataIso() : EnsureDataIso({.packages = spec.packages});
  }

  // The workspace goes by the channel, since a data ISO becomes part of the saved state.
  StartedMachine Start(const MachineSpec& spec, const Tree& /*workspace*/) override {
    std::unique_lock lock(mutex_);
    const Image image = images_.at(spec.folders);
    const DataIso data_iso = data_isos_.at(spec.packages);
    lock.unlock();
    for (const std::filesystem::path& entry : {image.layer, data_iso.iso.parent_path()}) MarkUsed(entry);
    VmConfig config;
    std::shared_ptr<QemuMachine> machine;
    WithAccelerator(options_.accel, [&](bool kvm) {
      config = ConfigFor(image, spec, kvm);
      config.data_iso = data_iso.iso;
      config.images.assign(spec.images.begin(), spec.images.end());
      if (!spec.images.empty()) config.images.resize(kMaxRootImages);
      config.uses_data_port = options_.data_port;
      machine = TryRestore(config, data_iso);
      if (!machine) machine = std::make_shared<QemuMachine>(config);
    });
    machine->AllowWriting(spec.writable);
    const bool restored = config.start == VmConfig::Start::kRestore;
    return {
        machine,
        {.restored = restored, .data_iso = restored ? "" : data_iso.manifest_sha256, .image_names = DiskNumbers(spec)},
        {{"accelerator", config.kvm ? "kvm" : "tcg"},
         {"qemu", version_},
         {"channel", options_.data_port ? "data-port" : "guest-agent"},
         {"memory_mb", config.memory_mb},
         {"cpus", UsableCpus(config.cpus, config.kvm)},
         {"image", {image.base.filename(), image.layer.filename()}},
         {"saved_state", restored ? Json(config.state.filename()) : Json()}},
        [machine, config, image] {
          Json hashes = ImageHashes(image);
          if (!config.data_iso.empty()) hashes["medium.iso"] = HashOrNull(config.data_iso);
          if (!config.state.empty()) hashes.update(StateHashes(config.state));
          return Json{{"image", hashes}, {"configuration", VmConfiguration(machine->Configuration(), image)}};
        }};
  }

  std::string FolderPath(const std::filesystem::path& staged) const override {
    return kGuestFoldersDir / staged.filename();
  }

 private:
  // A boot isolates as well as a restore, so it may take its place.
  std::shared_ptr<QemuMachine> TryRestore(VmConfig& config, const DataIso& data_iso) try {
    if (!restores_) return nullptr;
    VmConfig sized = config;
    sized.memory_mb = RestoredMemoryMb(config.memory_mb);
    std::shared_ptr<QemuMachine> machine = RestoreVm(sized, data_iso, version_);
    config = sized;
    return machine;
  } catch (const StateInUse& error) {
    fmt::print(stderr, "proctor: this VM boots anew, and leaves the saved state to the trials that use it: {}\n",
               Printable(error.what()));
    return nullptr;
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
  std::map<StagedFolders, Image> images_;
  std::map<std::set<std::string>, DataIso> data_isos_;  // By a task's packages.
};

}  // namespace

std::shared_ptr<MachineProvider> MakeQemuProvider(const BackendOptions& options) {
  return std::make_shared<QemuProvider>(options);
}

VmConfig ConfigFor(const Image& image, const MachineSpec& spec, bool kvm) {
  return {.kernel = image.base / "vmlinuz",
          .initrd = image.base / "initrd",
          .root_disk = image.base / "root.ext4",
          .proctor_disk = image.layer / "proctor.ext4",
          .kvm = kvm,
          .memory_mb = spec.memory_mb,
          .cpus = spec.cpus};
}

}  // namespace proctor
