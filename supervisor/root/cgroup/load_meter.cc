#include "supervisor/root/cgroup/load_meter.h"

namespace proctor::supervisor {

constexpr double kShortestSampleSec = 0.025;

int MachineCpus() {
  static const int count = ::get_nprocs();
  return count;
}

void LoadMeter::Enable(pid_t service) {
  errno = ::clock_getcpuclockid(service, &service_clock_);
  if (errno != 0) Check(-1, "find the service's CPU clock");
  enabled_ = true;
}

// Of both halves.
double LoadMeter::OwnCpuSeconds() const {
  timespec service{};
  Check(::clock_gettime(service_clock_, &service), "read the service's CPU clock");
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC + static_cast<double>(service.tv_sec) +
         static_cast<double>(service.tv_nsec) / 1e9;
}

LoadMeter::Entry::Entry(LoadMeter& meter, const Cgroup& cgroup, double cpus)
    : meter_(meter), cgroup_(cgroup), waited_before_(meter.clock_->waited_sec) {
  if (!meter.enabled_) return;
  if (meter.usage_.empty()) {
    meter.clock_->as_of = Now();
    meter.own_cpu_sec_ = meter.OwnCpuSeconds();
  }
  meter.usage_[&cgroup] = {std::min<double>(cpus, MachineCpus()), cgroup.StalledSeconds()};
}

void LoadMeter::Publish(const std::filesystem::path& file) {
  const Fd shared = Open(file, O_RDWR | O_CREAT | O_EXCL, 0444);
  Check(::ftruncate(shared.get(), sizeof(SharedClock)), "size", file.native());
  void* memory = ::mmap(nullptr, sizeof(SharedClock), PROT_READ | PROT_WRITE, MAP_SHARED, shared.get(), 0);
  if (memory == MAP_FAILED) Check(-1, "map", file.native());
  clock_ = new (memory) SharedClock;
}

void LoadMeter::Update() {
  const double now = Now();
  const double span = now - clock_->as_of;
  if (!enabled_ || span < kShortestSampleSec) return;
  const auto growth = [](double& last, double total) { return total - std::exchange(last, total); };
  double stalled = 0;
  double unused = span - growth(own_cpu_sec_, OwnCpuSeconds());
  for (auto& [cgroup, usage] : usage_) {
    stalled += growth(usage.stalled_sec, cgroup->StalledSeconds());
    usage.owed_sec += growth(usage.cpu_sec, cgroup->CpuSeconds()) / usage.cpus;
    const double paid = std::min(usage.owed_sec, span);
    usage.owed_sec -= paid;
    unused -= paid;
  }
  if (stalled >= kLeastStalledShare * span) clock_->waited_sec += std::clamp(unused, 0.0, stalled);
  clock_->as_of = now;
}

}  // namespace proctor::supervisor
