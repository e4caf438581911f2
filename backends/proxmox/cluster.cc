#include "backends/proxmox/cluster.h"

#include <algorithm>
#include <thread>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"
#include "host-shim/machine.h"

namespace proctor {
namespace {

constexpr double kFirstCallSec = 3;
constexpr int kMaxListedTasks = 1000;
constexpr int kMaxLogLines = 1000;

// What another's task causes, and only for a while.
bool IsContention(const ProxmoxRefusal& refusal) {
  const auto texts = {
      "can't lock file",       "VM is locked", "lock request timeout", "no quorum", "config file already exists",
      "already exists on node"};
  return std::ranges::any_of(texts, [&](const char* text) { return refusal.Says(text); });
}

bool IsSuccess(const std::string& exit) { return exit == "OK" || exit.starts_with("WARNINGS: "); }

std::string TaskPath(const std::string& upid) {
  const std::vector<std::string> fields = Split(upid, ':');
  if (fields.size() < 2 || fields[0] != "UPID") Fail("Proxmox sent a malformed task id");
  // Its node is not always the one that the call named.
  return fmt::format("/nodes/{}/tasks/{}", PercentEncode(fields[1]), PercentEncode(upid));
}

}  // namespace

void Cluster::BeginStep(std::string name, double seconds) {
  step_ = std::move(name);
  began_ = Now();
  allowed_sec_ = seconds;
}

void Cluster::Pause(std::string_view cause) {
  const double spent = Now() - began_;
  if (spent > allowed_sec_) Fail("gave up {} after {:.0f} s: {}", step_, spent, cause);
  const int pause_ms = static_cast<int>(std::clamp(spent * 100, 10.0, 500.0));
  if (api_.heeds_interrupts()) {
    WaitFor({}, pause_ms);
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
  }
}

Json Cluster::Get(const std::string& path, const Json& parameters) {
  for (;;) {
    try {
      return api_.Call("GET", path, parameters);
    } catch (const TransportError& fault) {
      Pause(fault.what());
    } catch (const ProxmoxRefusal& refusal) {
      if (!refusal.Says("got timeout")) throw;
      Pause(refusal.what());
    }
  }
}

std::string Cluster::AwaitTask(const std::string& upid) {
  for (;;) {
    const Json task = Get(TaskPath(upid) + "/status");
    if (ProxmoxField(task, "status") == "stopped") return ProxmoxField(task, "exitstatus");
    Pause(fmt::format("the task {} is still running", Printable(upid, 200)));
  }
}

Json Cluster::ListTasks(const TaskFilter& filter, const char* source) {
  Json parameters = {{"source", source}, {"limit", kMaxListedTasks}};
  if (!filter.type.empty()) parameters["typefilter"] = filter.type;
  if (filter.id != 0) parameters["vmid"] = filter.id;
  return Get(fmt::format("/nodes/{}/tasks", filter.node), parameters);
}

void Cluster::AwaitTasks(const TaskFilter& filter) {
  const Json tasks = ListTasks(filter, "active");
  for (const Json& task : ProxmoxList(tasks)) AwaitTask(ProxmoxField(task, "upid"));
}

std::vector<std::string> Cluster::LogOfLastSuccess(const TaskFilter& filter) {
  std::vector<std::string> lines;
  const Json tasks = ListTasks(filter, "all");
  for (const Json& task : ProxmoxList(tasks)) {
    const std::string upid = ProxmoxField(task, "upid");
    if (!IsSuccess(AwaitTask(upid))) continue;
    const Json log = Get(TaskPath(upid) + "/log", {{"limit", kMaxLogLines}});
    for (const Json& line : ProxmoxList(log)) lines.push_back(ProxmoxField(line, "t"));
    break;
  }
  return lines;
}

void Cluster::Attempt(const std::function<Json()>& ask) {
  const Json upid = ask();
  if (!upid.is_string()) return;
  const std::string exit = AwaitTask(upid);
  if (!IsSuccess(exit)) {
    throw ProxmoxRefusal(500, "a Proxmox task failed: " + Printable(exit, 400));
  }
}

void Cluster::Converge(const TaskFilter& tasks, const std::function<bool()>& reached,
                       const std::function<Json()>& ask) {
  if (reached()) return;
  for (;;) {
    std::string cause = "Proxmox reported success, but it did not last";
    bool passing = false;
    try {
      Attempt(ask);
    } catch (const TransportError& fault) {
      cause = fault.what();
      passing = true;
    } catch (const ProxmoxRefusal& refusal) {
      cause = refusal.what();
      passing = IsContention(refusal);
    }
    if (passing) Pause(cause);
    AwaitTasks(tasks);
    if (reached()) return;
    if (!passing) Fail("gave up {}: {}", step_, cause);
  }
}

std::string Cluster::Greet() try {
  BeginStep("reaching Proxmox", kFirstCallSec);
  return Printable(ProxmoxField(Get("/version"), "version"), 40);
} catch (const ProxmoxRefusal& refusal) {
  if (refusal.status() != 401) throw;
  Reject("{}: the token is wrong or has expired: {}", settings_.file.native(), refusal.what());
}

std::set<std::string> Cluster::OnlineNodes() {
  std::set<std::string> online;
  const Json nodes = Get("/nodes");
  for (const Json& node : ProxmoxList(nodes)) {
    // A node whose statistics are late is "unknown", and may well work.
    if (ProxmoxField(node, "status") != "offline") online.insert(ProxmoxField(node, "node"));
  }
  return online;
}

bool Cluster::MayDo(const std::string& privilege, const std::string& path) {
  const Json paths = Get("/access/permissions", {{"path", path}});
  return paths.contains(path) && paths[path].contains(privilege);
}

}  // namespace proctor
