#include "supervisor/root/cgroup/cgroup.h"

#include "supervisor/root/cgroup/systemd.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kCpuPeriodUs = 100'000;
constexpr double kKillTimeoutSec = 45;

// Reading back catches a value that the kernel took but changed.
void Set(const fs::path& file, const std::string& value) {
  const Fd control = Open(file, O_RDWR);
  WriteAll(control.get(), value, fmt::format("'{}' to {}", value, file.native()));
  std::array<char, 64> kept{};
  Check(::pread(control.get(), kept.data(), kept.size() - 1, 0), "read", file.native());
  if (TrimRight(kept.data()) != value) Fail("{} did not keep the value {}", file.native(), value);
}

// A kernel without swap accounting lacks the file. That is harmless only while there is no swap.
void SetSwap(const fs::path& file, const std::string& value) {
  struct sysinfo machine {};
  Check(::sysinfo(&machine), "read the amount of swap");
  if (machine.totalswap != 0 || fs::exists(file)) Set(file, value);
}

// From a file of "key value" lines.
int64_t Counter(const fs::path& file, const std::string& key) {
  for (const std::string& line : Split(ReadSmallFile(file), '\n')) {
    if (line.starts_with(key + " ")) return std::stoll(line.substr(key.size()));
  }
  Fail("{} has no {}", file.native(), key);
}

}  // namespace

Cgroup::Cgroup(const CgroupDirs& parent, const std::string& name)
    : dirs_{parent.v2 / name, parent.memory / name, parent.pids / name, parent.cpu / name} {}

void Cgroup::CreateWithoutLimits() const {
  const std::vector<fs::path> dirs = DistinctDirs();
  if (std::ranges::all_of(dirs, [](const fs::path& dir) { return ::mkdir(dir.c_str(), 0755) == 0; })) return;
  Remove();  // A leftover may be in the way.
  for (const fs::path& dir : dirs) Check(::mkdir(dir.c_str(), 0755), "create cgroup", dir.native());
}

void Cgroup::Create(const Limits& limits) const {
  CreateWithoutLimits();
  if (!fs::exists(dirs_.v2 / "cgroup.kill")) Fail("this kernel has no cgroup.kill; Linux 5.14 or later is needed");
  SetLimits(limits);
}

std::vector<Fd> Cgroup::WaysIn() const {
  std::vector<Fd> ways_in;
  for (const fs::path& dir : DistinctDirs()) {
    ways_in.push_back(dir == dirs_.v2 ? Open(dir, O_RDONLY | O_DIRECTORY) : Open(dir / "tasks", O_WRONLY));
  }
  return ways_in;
}

std::vector<fs::path> Cgroup::DistinctDirs() const {
  if (dirs_.unified()) return {dirs_.v2};
  return {dirs_.v2, dirs_.memory, dirs_.pids, dirs_.cpu};
}

void Cgroup::SetLimits(const Limits& limits) const {
  const std::string bytes = std::to_string(limits.memory_mb << 20);
  const int64_t quota = std::llround(limits.cpus * kCpuPeriodUs);
  Set(dirs_.pids / "pids.max", std::to_string(limits.processes));
  if (dirs_.unified()) {
    Set(dirs_.memory / "memory.max", bytes);
    SetSwap(dirs_.memory / "memory.swap.max", "0");
    Set(dirs_.cpu / "cpu.max", fmt::format("{} {}", quota, kCpuPeriodUs));
  } else {
    Set(dirs_.memory / "memory.limit_in_bytes", bytes);  // First: the next may not be below it.
    SetSwap(dirs_.memory / "memory.memsw.limit_in_bytes", bytes);
    Set(dirs_.cpu / "cpu.cfs_period_us", std::to_string(kCpuPeriodUs));
    Set(dirs_.cpu / "cpu.cfs_quota_us", std::to_string(quota));
  }
}

void Cgroup::KillTogetherOnOom() const {
  if (dirs_.unified()) Set(dirs_.memory / "memory.oom.group", "1");
}

void Cgroup::SetFrozen(bool frozen) const { Set(dirs_.v2 / "cgroup.freeze", frozen ? "1" : "0"); }

bool Cgroup::IsFrozen() const { return Counter(dirs_.v2 / "cgroup.events", "frozen") == 1; }

double Cgroup::CpuSeconds() const { return static_cast<double>(Counter(dirs_.v2 / "cpu.stat", "usage_usec")) / 1e6; }

double Cgroup::StalledSeconds() const {
  const fs::path file = dirs_.v2 / "cpu.pressure";
  if (!fs::exists(file))
    Fail("this kernel does not measure CPU pressure; boot it with psi=1, or use the qemu back end");
  const std::string text = ReadSmallFile(file);  // It ends with the line "full ... total=MICROSECONDS".
  return std::stod(text.substr(text.rfind('=') + 1)) / 1e6;
}

int64_t Cgroup::OomKills() const {
  return Counter(dirs_.memory / (dirs_.unified() ? "memory.events" : "memory.oom_control"), "oom_kill");
}

bool Cgroup::RanOutOfMemory() const {
  if (OomKills() == 0) return false;
  if (dirs_.unified()) return Counter(dirs_.memory / "memory.events", "oom") > 0;
  const auto number = [&](const char* file) { return std::stoll(ReadSmallFile(dirs_.memory / file)); };
  // v1 has no count of its own OOM events, and failcnt stays 0 when the limit with swap is the one that is hit.
  return number("memory.max_usage_in_bytes") >= number("memory.limit_in_bytes") / 10 * 9;
}

bool Cgroup::IsEmpty() const { return Counter(dirs_.v2 / "cgroup.events", "populated") == 0; }

void Cgroup::KillAndConfirmEmpty(int sign) const {
  for (const double deadline = Now() + kKillTimeoutSec; !IsEmpty();) {
    if (Now() > deadline) Fail("processes in {} outlived SIGKILL", dirs_.v2.native());
    FeedWatchdog();
    Kill();
    // The kernel holds change notifications back for 10 ms, so asking is quicker.
    pollfd early{std::exchange(sign, -1), POLLIN, 0};
    if (::poll(&early, 1, 1) == 0) sign = early.fd;
  }
}

void Cgroup::Remove() const noexcept {
  try {
    // The kernel refuses while a process is left, or the cgroup of an exec whose supervisor was killed.
    if (::rmdir(dirs_.v2.c_str()) != 0 && errno == EBUSY) {
      KillAndConfirmEmpty();
      for (const auto& item : fs::directory_iterator(dirs_.v2)) {
        if (item.is_directory()) fs::remove(item);
      }
    }
    for (const fs::path& dir : DistinctDirs()) {
      if (::rmdir(dir.c_str()) != 0 && errno != ENOENT) Check(-1, "remove cgroup", dir.native());
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "proctord: {}\n", error.what());
  }
}

}  // namespace proctor::supervisor
