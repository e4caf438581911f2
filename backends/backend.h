#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/machine_pool.h"

namespace proctor {

// The one that `options` names.
std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options);

// Hands one job its machines, one at a time.
class Backend {
 public:
  explicit Backend(const BackendOptions& options) : Backend(options, MakeProvider(options)) {}
  Backend(BackendOptions options, std::shared_ptr<MachineProvider> provider)
      : options_(std::move(options)), provider_(std::move(provider)) {}

  // These two come first. With the one, each trial's scorer gets a machine from scorers(). With the other, machines are
  // made ahead as ExpectNext() says, and the provider must ignore the workspace.
  void Split();
  void UsePool(WarmUpMachine warm_up);
  // Null unless it is split.
  Backend* scorers() const { return scorers_.get(); }

  // Before Prepare(): the folders of all tasks, so that one image does for them all.
  void Bring(const StagedFolders& folders);
  // For every task before the first trial.
  void Prepare(const MachineSpec& spec);

  // What will probably be asked for after the next Acquire().
  void ExpectNext(std::optional<MachineSpec> spec) { expected_ = std::move(spec); }
  void MakeAhead(const MachineSpec& spec);

  Session& Acquire(const MachineSpec& spec, const Tree& workspace = {});
  // The machine serves another trial only if reuse was asked for and it is `sound`.
  void Release(bool sound);

  bool is_local() const { return options_.name == "local"; }
  std::string Isolation() const;
  std::string HelpersPath() const { return provider_->HelpersPath(); }
  std::string FolderPath(const StagedFolder& folder) const { return provider_->FolderPath(folder.copy); }
  Platform platform() const { return provider_->platform(); }
  // Of the machine last acquired.
  const Json& description() const { return description_; }
  // Of the machine in use, as it is now: the hashes of its image and its configuration.
  Json Fingerprint() const { return machine_.fingerprint(); }

 private:
  MachineSpec Sized(const MachineSpec& spec) const;
  ReadyMachine Start(const MachineSpec& sized, const Tree& workspace);

  BackendOptions options_;
  std::shared_ptr<MachineProvider> provider_;
  MachineSpec largest_;
  MachineSpec current_;  // Of the machine in use.
  std::optional<MachineSpec> expected_;
  bool is_second_ = false;
  std::unique_ptr<MachinePool> pool_;
  ReadyMachine machine_;
  std::unique_ptr<Backend> scorers_;
  Json description_;
};

}  // namespace proctor
