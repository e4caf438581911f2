#pragma once

#include <cstdint>
#include <tuple>

// The parts of a policy that root enforces as they are.
namespace proctor {

struct Limits {
  int64_t memory_mb = 0;
  int64_t processes = 0;
  double cpus = 0;
  int64_t storage_mb = 0;  // Of each writable file system.
  int64_t files = 0;       // Likewise.
  int64_t file_size_mb = 0;
  int64_t open_files = 0;
  int64_t output_kb = 0;  // Of each stream.
  double wall_sec = 0;
  double cpu_sec = 0;  // 0: bounded only by cpus * wall_sec.

  auto Fields() { return std::tie(memory_mb, processes, cpus, files, file_size_mb, open_files, wall_sec, cpu_sec); }
};

// To a tripwire, from loose to strict.
enum class Response : uint8_t { kRecord, kHold, kHalt };

}  // namespace proctor
