#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/provider.h"

namespace proctor {

// The one that `options` names.
std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options);

// Hands one job its machines, one at a time.
class Backend {
 public:
  explicit Backend(const BackendOptions& options) : Backend(options, MakeProvider(options)) {}
  Backend(BackendOptions options, std::shared_ptr<MachineProvider> provider)
      : options_(std::move(options)), provider_(std::move(provider)) {}

  // Before Prepare(): the folders of all tasks, so that one image does for them all.
  void Bring(const StagedFolders& folders) { largest_.folders = folders; }
  // For every task before the first trial.
  void Prepare(const MachineSpec& spec);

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
  Json Fingerprint() const { return fingerprint_(); }

 private:
  MachineSpec Sized(const MachineSpec& spec) const;

  BackendOptions options_;
  std::shared_ptr<MachineProvider> provider_;
  MachineSpec largest_;
  MachineSpec current_;  // Of the machine in use.
  std::unique_ptr<Session> session_;
  std::function<Json()> fingerprint_;
  Json description_;
};

}  // namespace proctor
