// proctor-scope: has systemd move its parent into a new scope with Delegate=yes, and waits until it has. It is apart
// from proctord so that sd-bus is loaded only where it is needed, and only for a moment.
#include <systemd/sd-bus.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <string>

#include "common/base/clock.h"
#include "common/base/error.h"

namespace proctor {
namespace {

constexpr const char* kService = "org.freedesktop.systemd1";
constexpr const char* kObject = "/org/freedesktop/systemd1";
constexpr const char* kManager = "org.freedesktop.systemd1.Manager";
constexpr double kTimeoutSec = 60;

struct Job {
  std::string unit;
  std::string result;
};

int CheckBus(int result, const char* action) {
  if (result < 0) Fail("cannot {}: {}", action, std::generic_category().message(-result));
  return result;
}

int OnJobRemoved(sd_bus_message* message, void* data, sd_bus_error* /*error*/) {
  auto* job = static_cast<Job*>(data);
  uint32_t id = 0;
  const char* path = nullptr;
  const char* unit = nullptr;
  const char* result = nullptr;
  if (sd_bus_message_read(message, "uoss", &id, &path, &unit, &result) > 0 && job->unit == unit) job->result = result;
  return 0;
}

void MoveToScope(pid_t pid) {
  // The time keeps the name apart from that of an earlier process with this id, or one in another PID namespace.
  Job job{fmt::format("proctord-{}-{:.0f}.scope", pid, Now() * 1000), ""};
  sd_bus* raw = nullptr;
  CheckBus(sd_bus_open_system(&raw), "reach systemd on the system bus");
  const std::unique_ptr<sd_bus, decltype(&sd_bus_flush_close_unref)> bus(raw, sd_bus_flush_close_unref);
  CheckBus(sd_bus_match_signal(raw, nullptr, kService, kObject, kManager, "JobRemoved", OnJobRemoved, &job),
           "watch systemd's jobs");

  sd_bus_error error{};
  const std::unique_ptr<sd_bus_error, decltype(&sd_bus_error_free)> error_owner(&error, sd_bus_error_free);
  if (sd_bus_call_method(raw, kService, kObject, kManager, "StartTransientUnit", &error, nullptr, "ssa(sv)a(sa(sv))",
                         job.unit.c_str(), "fail", 4,                  //
                         "PIDs", "au", 1, static_cast<uint32_t>(pid),  //
                         "Delegate", "b", 1,                           //
                         "TasksMax", "t", UINT64_MAX,                  //
                         "CollectMode", "s", "inactive-or-failed", 0) < 0) {
    Fail("systemd refused a delegated scope: {}", error.message != nullptr ? error.message : "no reason given");
  }

  // The reply only says that the job is queued.
  for (const double deadline = Now() + kTimeoutSec; job.result.empty();) {
    if (Now() > deadline) Fail("systemd did not start {} in time", job.unit);
    if (CheckBus(sd_bus_process(raw, nullptr), "read from the system bus") == 0) sd_bus_wait(raw, 100'000);
  }
  if (job.result != "done") Fail("systemd could not start {}: {}", job.unit, job.result);
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) try {
  const pid_t parent = ::getppid();
  // Or, should proctord die first, we would move whichever process adopts us.
  if (argc != 2 || argv[1] != std::to_string(parent)) proctor::Fail("proctor-scope is started by proctord");
  proctor::MoveToScope(parent);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return proctor::kExitFault;
}
