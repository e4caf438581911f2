#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace proctor {

inline constexpr const char* kQemuProgram = "qemu-system-x86_64";

// The files of a saved state.
inline constexpr const char* kStateMemory = "memory";
inline constexpr const char* kStateDevices = "devices";
inline constexpr const char* kStateOverlay = "overlay.qcow2";

// QEMU's descriptors. The guest's console is its standard output.
inline constexpr int kQemuAgentFd = 3;
inline constexpr int kQemuMonitorFd = 4;
inline constexpr int kQemuDataPortFd = 5;

// The name of the data port's device in the monitor's events.
inline constexpr const char* kQemuDataPortId = "data-port";

struct VmConfig {
  enum class Start { kBoot, kBootToSave, kRestore };

  std::filesystem::path kernel;
  std::filesystem::path initrd;
  std::filesystem::path root_disk;
  std::filesystem::path proctor_disk;
  std::filesystem::path data_iso = {};
  // The disks for tasks' images. An empty one stands for any, so that one saved state serves them all.
  std::vector<std::filesystem::path> images = {};
  bool kvm = false;
  int64_t memory_mb = 0;
  int64_t cpus = 0;
  bool uses_data_port = false;  // The device is there in either case, so that one saved state serves both.
  Start start = Start::kBoot;
  std::filesystem::path state = {};  // The folder to save in, or restore from. Its overlay lies on `root_disk`.
};

// An emulated CPU can go on running code that another has just patched. Linux patches itself whenever a cgroup limit is
// set, and then dies with "Oops: int3".
inline int64_t UsableCpus(int64_t wanted, bool kvm) { return kvm ? wanted : 1; }

std::vector<std::string> QemuCommand(const VmConfig& config);

}  // namespace proctor
