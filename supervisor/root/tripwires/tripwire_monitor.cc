#include "supervisor/root/tripwires/tripwire_monitor.h"

namespace proctor::supervisor {
namespace {

constexpr int kTripsInARow = 64;  // Then the limits and the service get their turn.
constexpr size_t kMaxNames = 1000;

// As Trip::process has it. Each is empty if the process is gone.
std::vector<std::string> DescribeProcess(pid_t pid) {
  const Fd folder(::open(fmt::format("/proc/{}", pid).c_str(), O_PATH | O_CLOEXEC));
  std::array<char, 4096> text;
  const auto taken = [&](ssize_t size) { return std::string(text.data(), static_cast<size_t>(std::max(size, 0L))); };
  std::vector<std::string> parts = {taken(::readlinkat(folder.get(), "exe", text.data(), text.size()))};
  for (const char* name : {"cmdline", "status"}) {
    parts.push_back(
        taken(::read(Fd(::openat(folder.get(), name, O_RDONLY | O_CLOEXEC)).get(), text.data(), text.size())));
  }
  return parts;
}

}  // namespace

void TripwireMonitor::StartClock() { started_ = Now(); }

double TripwireMonitor::ElapsedSec() const { return (frozen() ? frozen_at_ : Now()) - started_; }

void TripwireMonitor::Watch(PollSet& fds) const {
  for (const auto& wire : wires_) fds.push_back({wire->fd(), POLLIN, 0});
}

void TripwireMonitor::Serve() {
  for (const auto& wire : wires_) {
    pid_t pid = 0;
    for (int round = 0; round < kTripsInARow && !frozen(); ++round) {
      std::optional<Trip> trip = wire->Take(pid);
      if (!trip) break;
      Respond(*wire, std::move(*trip), pid);
    }
  }
  std::erase_if(wires_, [](const auto& wire) { return wire->fd() < 0; });  // Each exec brings one.
}

// The sandbox is frozen before its process is described, and that before the process is let go.
void TripwireMonitor::Respond(Tripwire& wire, Trip trip, pid_t pid) {
  const bool goes_on = spec_.on_violation == Response::kRecord;
  if (spec_.on_violation == Response::kHold) holding_ = &wire;
  halted_ = !goes_on && !held();
  UpdateFreezer();
  trip.count = ++counts_[{trip.decoy, trip.name}];
  if (counts_.size() > kMaxNames) Fail("the filter records too many calls");
  if (!goes_on || trip.count <= kMaxDescribedTrips) {
    trip.response = spec_.on_violation;
    trip.at_sec = ElapsedSec();
    trip.process = DescribeProcess(pid);
    notices_.push_back({.type = Notice::Type::kTripped, .sandbox = spec_.id, .trip = std::move(trip)});
  }
  if (goes_on) wire.Release();
}

void TripwireMonitor::Release() {
  Tripwire* wire = std::exchange(holding_, nullptr);
  UpdateFreezer();
  if (wire != nullptr) wire->Release();
}

PauseResult TripwireMonitor::SetPaused(bool paused) {
  paused_ = paused;
  UpdateFreezer();
  return {ElapsedSec(), cgroup_.IsFrozen()};
}

void TripwireMonitor::UpdateFreezer() {
  const bool wanted = held() || halted_ || paused_;
  if (wanted == frozen()) return;
  cgroup_.SetFrozen(wanted);
  if (!wanted) started_ += Now() - frozen_at_;
  frozen_at_ = wanted ? Now() : 0;
}

// It is too late to ask anyone, so a hold becomes a halt.
std::vector<Trip> TripwireMonitor::Finish() {
  halted_ = std::exchange(holding_, nullptr) != nullptr || halted_;
  wires_.clear();
  std::vector<Trip> trips;
  for (const auto& [key, count] : counts_) trips.push_back({.decoy = key.first, .name = key.second, .count = count});
  return trips;
}

}  // namespace proctor::supervisor
