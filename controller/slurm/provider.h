#pragma once

#include "controller/backends/provider.h"
#include "controller/slurm/fleet.h"

namespace proctor {

// One worker's machines, each in a Slurm job of its own. Unlike other providers, it is for one thread.
class SlurmProvider final : public MachineProvider {
 public:
  // `here` is the provider that the nodes will use. On this host it only makes what they need, in the shared cache.
  SlurmProvider(Fleet& fleet, BackendOptions options, std::shared_ptr<MachineProvider> here)
      : fleet_(fleet), options_(std::move(options)), here_(std::move(here)) {}

  void Prepare(const Needs& needs, const std::filesystem::path& agent) override;
  StartedMachine Start(const Needs& needs, const Tree& workspace) override;
  std::string HelpersPath() const override { return here_->HelpersPath(); }
  std::string AgentPath() const override { return here_->AgentPath(); }

  // Waits for the job that the next Start() will use, so that no trial's token or time runs out in Slurm's queue.
  // Returns what the evidence says of it.
  Json Reserve();
  Fleet::Fate Inquire() { return fleet_.Inquire(*job_); }
  // Lets the job end.
  void Dismiss() { job_.reset(); }

 private:
  Fleet& fleet_;
  BackendOptions options_;
  std::shared_ptr<MachineProvider> here_;
  std::filesystem::path agent_;
  std::shared_ptr<SlurmJob> job_;
  bool used_ = false;
};

}  // namespace proctor
