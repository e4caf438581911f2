#include "backends/qemu/command.h"

#include <fmt/core.h>

#include "common/base/guest_paths.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// With ERMS or FSRM, Linux and glibc copy and clear memory with `rep movsb` and `rep stosb`, which QEMU emulates a byte
// at a time.
constexpr const char* kEmulatedCpu = "max,la57=off,erms=off,fsrm=off";

// In QEMU's options a comma is written twice.
std::string Escaped(const std::filesystem::path& file) { return Join(Split(file.native(), ','), ",,"); }

// A guest that was told of the host's failure would go on, and its programs would fail in the host's place.
std::string Drive(const std::filesystem::path& file, const char* options) {
  return fmt::format("file.driver=file,file.filename={},{},if=virtio,rerror=stop,werror=stop", Escaped(file), options);
}

// With snapshot=on, writes go to a temporary file that QEMU unlinks as soon as it has opened it.
std::string RootDrive(const VmConfig& config) {
  if (config.start == VmConfig::Start::kBoot) return Drive(config.root_disk, "format=raw,snapshot=on");
  return Drive(config.state / kStateOverlay,
               config.start == VmConfig::Start::kRestore ? "format=qcow2,snapshot=on" : "format=qcow2,cache=unsafe");
}

// Memory is not loaded but mapped. In a restored VM the mapping is private, so no write reaches the file or another VM.
void AddState(const VmConfig& config, std::vector<std::string>& words) {
  const bool restore = config.start == VmConfig::Start::kRestore;
  words.insert(words.end(), {"-object",
                             fmt::format("memory-backend-file,id=ram,size={}M,mem-path={},share={}", config.memory_mb,
                                         Escaped(config.state / kStateMemory), restore ? "off" : "on"),
                             "-machine", "memory-backend=ram"});
  if (restore) words.insert(words.end(), {"-incoming", "defer"});
}

// A restored guest believes in the size that it saw at its boot, so an empty disk is larger than any image. They come
// late on the bus, or the root disk would not be the first.
void AddImages(const VmConfig& config, std::vector<std::string>& words) {
  constexpr size_t kFirstSlot = 0x10;
  for (size_t i = 0; i < config.images.size(); ++i) {
    const std::string contents = config.images[i].empty()
                                     ? "file.driver=null-co,file.size=1T,file.read-zeroes=on"
                                     : "file.driver=file,file.filename=" + Escaped(config.images[i]);
    words.insert(
        words.end(),
        {"-drive", fmt::format("{},format=raw,readonly=on,if=none,id=image{},rerror=stop", contents, i), "-device",
         fmt::format("virtio-blk-pci,drive=image{0},serial={1}{0},addr={2:#x}", i, kImageDiskSerial, kFirstSlot + i)});
  }
}

}  // namespace

std::vector<std::string> QemuCommand(const VmConfig& config) {
  // clang-format off
  std::vector<std::string> words = {
      kQemuProgram, "-nodefaults", "-no-user-config", "-no-reboot",
      "-nic", "none",
      "-display", "none",
      "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
      "-machine", "q35,sata=off,smbus=off,i8042=off,vmport=off",
      "-accel", config.kvm ? "kvm" : "tcg",
      // Without nested virtualisation, which would expose more of the host's KVM.
      "-cpu", config.kvm ? "host,vmx=off,svm=off" : kEmulatedCpu,
      "-smp", std::to_string(UsableCpus(config.cpus, config.kvm)),
      "-m", std::to_string(config.memory_mb),
      "-kernel", config.kernel,
      "-initrd", config.initrd,
      "-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1",
      "-drive", RootDrive(config),
      "-drive", Drive(config.proctor_disk, "format=raw,readonly=on"),
      "-device", "virtio-rng-pci",
      "-device", "virtio-serial-pci",
      "-chardev", fmt::format("socket,id=agent,fd={}", kQemuAgentFd),
      "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
      "-chardev", fmt::format("socket,id=data,fd={}", kQemuDataPortFd),
      "-device", fmt::format("virtserialport,chardev=data,name={},id={}", kDataPortName, kQemuDataPortId),
      "-chardev", fmt::format("socket,id=monitor,fd={}", kQemuMonitorFd),
      "-mon", "monitor,mode=control",
      "-serial", "stdio"};
  // clang-format on
  if (!config.data_iso.empty()) words.insert(words.end(), {"-drive", Drive(config.data_iso, "format=raw,readonly=on")});
  AddImages(config, words);
  if (config.start != VmConfig::Start::kBoot) AddState(config, words);
  return words;
}

}  // namespace proctor
