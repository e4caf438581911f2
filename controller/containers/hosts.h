#pragma once

#include "controller/containers/driver.h"

namespace proctor::containers {

// A task's containers. Each is a sandbox and a volume of one name, and the agent's is kAgentSandbox.
class Hosts {
 public:
  Hosts(Driver& driver, const Task& task, const DownloadStore& store)
      : driver_(driver), task_(task), definition_(task.container.value()), store_(store) {}

  // Returns once all are healthy. `more` is added to the request for the agent's sandbox.
  void Start(const Json& more);
  // Adds their outcomes to `others`, and returns that of the agent's.
  Outcome Stop(std::vector<Outcome>& others);

  // By a host's name, which is empty for the agent's.
  std::string SandboxOf(const std::string& host) const;
  std::string DirectoryOf(const Host& host) const;
  Variables VariablesOf(const Host& host) const;
  const Host& main() const { return definition_.hosts.front(); }

  void CreateVolume(const std::string& volume, const Host& host, Json more = Json::object());
  // On the volume of its name. Unless `more` has a "network_of", it gets a way to the store.
  void CreateSandbox(const std::string& sandbox, const Host& host, const Json& more = Json::object());
  // Why it did not become healthy, or nothing.
  std::string AwaitHealth(const std::string& sandbox, const HealthCheck& check);

 private:
  const RootImage& ImageOf(const Host& host) const { return task_.prepared->images.at(host.name); }
  std::string HostsFile(const Host& host) const;
  void StartCommand(const Host& host);
  void AwaitCondition(const Host& host, const std::string& condition);

  Driver& driver_;
  const Task& task_;
  const Definition& definition_;
  const DownloadStore& store_;
  std::map<std::string, CommandPointer> commands_;  // By host, once it has started. Null if it only sleeps.
  std::set<std::string> healthy_;
};

}  // namespace proctor::containers
