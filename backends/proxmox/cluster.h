#pragma once

#include <functional>
#include <set>
#include <string>

#include "backends/proxmox/settings.h"

namespace proctor {

// Which of the token's own tasks on a node. An empty type, or an id of 0, matches any.
struct TaskFilter {
  std::string node;
  std::string type;
  int64_t id = 0;
};

// The API with retries: it waits out lost replies, outages and locks until the present step's time is up. For one
// thread at a time.
class Cluster {
 public:
  explicit Cluster(const ProxmoxSettings& settings) : settings_(settings), api_(settings.endpoint) {}

  const ProxmoxSettings& settings() const { return settings_; }
  ProxmoxApi& api() { return api_; }

  // `name` completes "gave up ...".
  void BeginStep(std::string name) { BeginStep(std::move(name), settings_.timeout_sec); }
  void BeginStep(std::string name, double seconds);
  // Before another try. Throws, with `cause`, once the step's time is up.
  void Pause(std::string_view cause);

  Json Get(const std::string& path, const Json& parameters = Json::object());
  // Until those that are running now have ended, however they end.
  void AwaitTasks(const TaskFilter& filter);
  // By line, of the latest such task that succeeded. Empty if none did.
  std::vector<std::string> LogOfLastSuccess(const TaskFilter& filter);

  // Makes `reached` true by means of `ask`, which starts one of `tasks` or returns null. A reply says little: it may be
  // lost, or be the refusal of a repeat whose original worked. So the state decides, once those tasks have ended.
  void Converge(const TaskFilter& tasks, const std::function<bool()>& reached, const std::function<Json()>& ask);

  // The first call of a command, and so never repeated: a wrong address or token should show at once. Gives the
  // version.
  std::string Greet();
  std::set<std::string> OnlineNodes();
  bool MayDo(const std::string& privilege, const std::string& path);

 private:
  // The latest first. `source` is "active" or "all".
  Json ListTasks(const TaskFilter& filter, const char* source);
  // Gives its exit status.
  std::string AwaitTask(const std::string& upid);
  void Attempt(const std::function<Json()>& ask);

  ProxmoxSettings settings_;
  ProxmoxApi api_;
  std::string step_;
  double began_ = 0;
  double allowed_sec_ = 0;
};

}  // namespace proctor
