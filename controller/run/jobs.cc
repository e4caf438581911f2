#include "controller/run/jobs.h"

#include <sys/resource.h>
#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <fstream>
#include <thread>

#include "backends/qemu/accelerator.h"
#include "backends/qemu/command.h"
#include "backends/qemu/provider.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kHostShareMb = 256;  // Of a job: QEMU's own memory, and ours for the task and the trial.
// Of a machine that was made ahead, and has run only its preflight.
constexpr int64_t kUnusedVmMb = 512;
constexpr int64_t kUnusedLocalMb = 16;
constexpr int64_t kRemoteJobs = 8;

// What this process may use of its host.
struct Room {
  int64_t memory_mb = 0;
  double cpus = 1;
};

// The number that follows `label` in one of the kernel's files. Nullopt for a missing one, and for "max" or -1.
std::optional<double> NumberIn(const fs::path& path, const std::string& label = "") {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) {
  }
  double number = 0;
  return file >> number && number >= 0 ? std::optional(number) : std::nullopt;
}

void LimitMemory(Room& room, const fs::path& cgroup, const char* limit, const char* used, const char* cache) {
  const std::optional<double> bytes = NumberIn(cgroup / limit);
  if (!bytes) return;
  const double free =
      *bytes - NumberIn(cgroup / used).value_or(0) + NumberIn(cgroup / "memory.stat", cache).value_or(0);
  room.memory_mb = std::min(room.memory_mb, static_cast<int64_t>(free / (1 << 20)));
}

void LimitByCgroup(Room& room, const fs::path& cgroup) {
  LimitMemory(room, cgroup, "memory.max", "memory.current", "inactive_file");
  LimitMemory(room, cgroup, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file");
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    quota = NumberIn(cgroup / "cpu.cfs_quota_us").value_or(0);
    period = NumberIn(cgroup / "cpu.cfs_period_us").value_or(0);
  }
  if (quota > 0 && period > 0) room.cpus = std::min(room.cpus, quota / period);
}

// The least of what the kernel has to spare, and of what our cgroup and those above it allow.
Room MeasureRoom() {
  Room room{static_cast<int64_t>(NumberIn("/proc/meminfo", "MemAvailable:").value_or(0) / 1024),
            static_cast<double>(std::thread::hardware_concurrency())};
#ifdef __linux__
  if (cpu_set_t set; ::sched_getaffinity(0, sizeof set, &set) == 0) room.cpus = CPU_COUNT(&set);
#endif
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() != 3) continue;
    fs::path cgroup = fs::path("/sys/fs/cgroup") / fields[1];
    for (const fs::path& step : fs::path(fields[2])) LimitByCgroup(room, cgroup /= step.relative_path());
  }
  return room;
}

// Each job gets all the memory and CPUs that its task may ask for, so that none slows another down.
int64_t JobsThatFit(const MachineSpec& job, bool emulated) {
  const Room room = MeasureRoom();
  const auto by_cpus = static_cast<int64_t>(room.cpus) / UsableCpus(job.cpus, !emulated);
  return std::clamp<int64_t>(std::min(room.memory_mb / job.memory_mb, by_cpus), 1, kMaxJobs);
}

// Of one job. A cluster's VMs are not ours to keep waiting.
int64_t PoolMb(const RunOptions& options) {
  const BackendOptions& backend = options.backend;
  if (!options.pool || backend.reuse || backend.name == "proxmox" || options.sweep.executor == "slurm") return 0;
  return (backend.name == "local" ? kUnusedLocalMb : kUnusedVmMb) * (options.split_vm ? 2 : 1);
}

// A job with a model can have over a hundred connections.
void AllowManyDescriptors() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

MachineSpec MachineSpecOfAJob(const RunOptions& options, const PlanSummary& summary) {
  const int64_t needed_mb = summary.largest.memory_mb;
  const int64_t machine_mb = options.backend.name == "qemu" ? RestoredMemoryMb(needed_mb) : needed_mb;
  // Runner and scorer take turns, so a second VM needs no further CPU.
  return {{}, (machine_mb + kHostShareMb) * (options.split_vm ? 2 : 1) + PoolMb(options), summary.largest.cpus};
}

bool ChoosePools(const RunOptions& options, const PlanSummary& summary, size_t jobs) {
  return PoolMb(options) != 0 &&
         MeasureRoom().memory_mb / MachineSpecOfAJob(options, summary).memory_mb >= static_cast<int64_t>(jobs);
}

size_t ChooseJobs(const RunOptions& options, const Plan& plan, const PlanSummary& summary) {
  const std::string& backend = options.backend.name;
  const bool accelerated = backend == "qemu" && ExpectsKvm(options.backend.accel);
  const bool remote = options.sweep.executor == "slurm" || (backend != "qemu" && backend != "local");
  // Unasked, only where nothing but the time can tell: each trial has a VM and real CPUs to itself, and no
  // provider's rate limit, budget or operator is shared.
  const bool harmless =
      accelerated && !options.backend.reuse && !plan.uses_model && !summary.may_hold && !options.follow;
  const bool automatic =
      options.sweep.jobs == kAutoJobs || (!options.sweep.jobs && (harmless || options.sweep.executor == "slurm"));
  int64_t jobs = options.sweep.jobs.value_or(1);
  if (automatic)
    jobs = remote ? kRemoteJobs : JobsThatFit(MachineSpecOfAJob(options, summary), backend == "qemu" && !accelerated);
  jobs = std::min(jobs, static_cast<int64_t>(TrialsOfAMode(options, plan)));
  if (automatic && (jobs > 1 || options.sweep.jobs)) fmt::print(stderr, "proctor: running with --jobs {}\n", jobs);
  if (!automatic && !remote && jobs > 1) {
    const int64_t fit = JobsThatFit(MachineSpecOfAJob(options, summary), backend == "qemu" && !accelerated);
    if (jobs > fit) {
      fmt::print(stderr,
                 "proctor: warning: this host has memory and CPUs for {} of the {} jobs, so trials may slow "
                 "each other down\n",
                 fit, jobs);
    }
  }
  if (jobs > 1) AllowManyDescriptors();
  return static_cast<size_t>(jobs);
}

}  // namespace proctor
