#include "supervisor/service/policy/system_facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/base/strings.h"

namespace proctor::supervisor::service {

int64_t MemoryBytes(const Limits& limits, const MachineInfo& machine) {
  return std::min(limits.memory_mb << 20, machine.memory_bytes);
}

int CpuCount(const Limits& limits, const MachineInfo& machine) {
  return std::min(static_cast<int>(std::ceil(limits.cpus)), machine.cpus);
}

std::map<std::string, std::string> SystemFiles(const Policy& policy, const Limits& limits, const MachineInfo& machine,
                                               uid_t uid) {
  std::string memory;
  for (const char* key : {"MemTotal:", "MemFree:", "MemAvailable:"}) {
    memory += fmt::format("{:16}{:8} kB\n", key, MemoryBytes(limits, machine) >> 10);
  }
  for (const char* key :
       {"Buffers:", "Cached:", "Active:", "Inactive:", "SwapTotal:", "SwapFree:", "Shmem:", "SReclaimable:"}) {
    memory += fmt::format("{:16}{:8} kB\n", key, 0);
  }
  const std::string cpus = fmt::format("0-{}\n", CpuCount(limits, machine) - 1);
  std::map<std::string, std::string> files = {
      {"/etc/passwd", fmt::format("root:x:0:0::/:/bin/false\nsandbox:x:{0}:{0}::/tmp:/bin/bash\n"
                                  "nobody:x:65534:65534::/nonexistent:/bin/false\n",
                                  uid)},
      {"/etc/group", fmt::format("root:x:0:\nsandbox:x:{}:\nnogroup:x:65534:\n", uid)},
      {"/etc/hosts", fmt::format("127.0.0.1 localhost {}\n::1 localhost ip6-localhost ip6-loopback\n", kHostName)},
      {"/etc/hostname", fmt::format("{}\n", kHostName)},
      {"/etc/shells", "/bin/sh\n/bin/bash\n"},
      {kMemoryInfoFile, memory},
      {"/sys/devices/system/cpu/online", cpus},
      {"/sys/devices/system/cpu/possible", cpus},
      {"/sys/devices/system/cpu/present", cpus},
      {"/sys/fs/cgroup/memory.max", fmt::format("{}\n", limits.memory_mb << 20)},
      {"/sys/fs/cgroup/cpu.max", fmt::format("{} 100000\n", std::llround(limits.cpus * 100'000))}};
  std::erase_if(files, [&](const auto& file) {
    return std::ranges::any_of(policy.mounts, [&](const MountRule& rule) { return Overlap(rule.path, file.first); }) ||
           std::ranges::any_of(policy.decoys, [&](const auto& decoy) { return Overlap(decoy.first, file.first); });
  });
  return files;
}

}  // namespace proctor::supervisor::service
