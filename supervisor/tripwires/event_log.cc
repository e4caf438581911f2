#include "supervisor/tripwires/event_log.h"

#include <fcntl.h>

#include <array>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxCommandBytes = 256;

// Empty if the process is gone.
std::string ReadProcFile(const Fd& process, const char* name) {
  const Fd file(::openat(process.get(), name, O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> text;
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0))};
}

// The kernel vouches for "pid" and "program". A process can rewrite its own "command".
Json DescribeProcess(pid_t pid) {
  const Fd process(::open(fmt::format("/proc/{}", pid).c_str(), O_PATH | O_CLOEXEC));
  std::array<char, kMaxCommandBytes> program;
  const ssize_t size = std::max<ssize_t>(::readlinkat(process.get(), "exe", program.data(), program.size()), 0);
  const std::string command = Join(Split(ReadProcFile(process, "cmdline"), '\0'), " ");
  Json description = {{"pid", nullptr},
                      {"program", Printable({program.data(), static_cast<size_t>(size)})},
                      {"command", Printable(TrimRight(command), kMaxCommandBytes)}};
  for (const std::string& line : Split(ReadProcFile(process, "status"), '\n')) {
    if (line.starts_with("NStgid:")) description["pid"] = std::stoll(Split(line, '\t').back());  // The sandbox's view.
  }
  return description;
}

}  // namespace

void EventLog::Note(Trip trip) {
  Event& event = trip.event;
  Tally& tally = tallies_[{event.kind, event.name}];
  tally.report_bytes += event.report.size();
  const bool room = ++tally.count <= (event.kind == kNetworkKind ? kMaxNetworkEventsByName : kMaxEventsByName) &&
                    tally.report_bytes <= kMaxReportBytesByName;
  if (!room && event.response == "recorded") return;
  if (trip.pid != 0) event.detail["process"] = DescribeProcess(trip.pid);
  events_.push_back(std::move(event));
}

std::vector<Violation> EventLog::Violations() const {
  std::vector<Violation> violations;
  violations.reserve(tallies_.size());
  for (const auto& [key, tally] : tallies_) violations.push_back({key.first, key.second, tally.count});
  return violations;
}

}  // namespace proctor
