#include "supervisor/service/sandbox/event_log.h"

#include <seccomp.h>

#include <cstdlib>
#include <memory>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor::supervisor::service {
namespace {

static_assert(kMaxDescribedTrips == kMaxEventsByName);
constexpr size_t kMaxCommandBytes = 256;

// The kernel vouches for "pid" and "program". A process can rewrite its own "command".
Json DescribeProcess(const std::vector<std::string>& parts) {
  Json description = {{"pid", nullptr},
                      {"program", Printable(parts.at(0).substr(0, kMaxCommandBytes))},
                      {"command", Printable(TrimRight(Join(Split(parts.at(1), '\0'), " ")), kMaxCommandBytes)}};
  for (const std::string& line : Split(parts.at(2), '\n')) {
    if (line.starts_with("NStgid:")) description["pid"] = std::stoll(Split(line, '\t').back());  // The sandbox's view.
  }
  return description;
}

std::string SyscallName(const std::string& number) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, std::stoi(number)), std::free);
  return name ? name.get() : number;
}

}  // namespace

Event DescribeTrip(const Trip& trip) {
  Event event{trip.decoy ? kDecoyKind : kSyscallKind, trip.decoy ? trip.name : SyscallName(trip.name), {}, trip.at_sec};
  // As text, because many readers of JSON round large numbers.
  for (const uint64_t argument : trip.arguments) event.detail["args"].push_back(fmt::format("{:#x}", argument));
  if (!trip.process.empty()) event.detail["process"] = DescribeProcess(trip.process);
  return event;
}

bool EventLog::Admit(const Event& event) {
  Tally& tally = tallies_[{event.kind, event.name}];
  tally.report_bytes += event.report.size();
  const bool room = ++tally.events <= (event.kind == kNetworkKind ? kMaxNetworkEventsByName : kMaxEventsByName) &&
                    tally.report_bytes <= kMaxReportBytesByName;
  return room || event.response != "recorded";
}

std::vector<Violation> EventLog::Violations() const {
  std::vector<Violation> violations;
  violations.reserve(tallies_.size());
  for (const auto& [key, tally] : tallies_) violations.push_back({key.first, key.second, tally.count});
  return violations;
}

}  // namespace proctor::supervisor::service
