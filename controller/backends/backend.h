#pragma once

#include <memory>
#include <optional>
#include <string>

#include "controller/backends/provider.h"
#include "controller/image/agent_folder.h"
#include "controller/tasks/task.h"

namespace proctor {

Needs NeedsOf(const Task& task);

// The one that `options` names.
std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options);

// Hands one job its machines, one at a time.
class Backend {
 public:
  explicit Backend(const BackendOptions& options) : Backend(options, MakeProvider(options)) {}
  Backend(BackendOptions options, std::shared_ptr<MachineProvider> provider)
      : options_(std::move(options)), provider_(std::move(provider)) {}

  // Before Prepare().
  void Bring(const AgentFolder& agent) { agent_ = agent.copy; }
  // For every task before the first trial.
  void Prepare(const Needs& needs);

  Session& Acquire(const Needs& needs, const Tree& workspace = {});
  // The machine serves another trial only if reuse was asked for and it is `sound`.
  void Release(bool sound);

  bool is_local() const { return options_.name == "local"; }
  std::string Isolation() const;
  std::string HelpersPath() const { return provider_->HelpersPath(); }
  std::string AgentPath() const { return provider_->AgentPath(); }
  // Of the machine last acquired.
  const Json& description() const { return description_; }
  // Of the machine in use, as it is now: the hashes of its image and its configuration.
  Json Fingerprint() const { return fingerprint_(); }

 private:
  Needs Sized(const Needs& needs) const;

  BackendOptions options_;
  std::shared_ptr<MachineProvider> provider_;
  std::filesystem::path agent_;
  Needs largest_;
  std::set<std::string> packages_;  // Of the machine in use.
  std::unique_ptr<Session> session_;
  std::function<Json()> fingerprint_;
  Json description_;
};

}  // namespace proctor
