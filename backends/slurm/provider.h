#pragma once

#include "backends/provider.h"
#include "backends/slurm/job_pool.h"

namespace proctor {

// One worker's machines, each trial's in a Slurm job of its own. Unlike other providers, it is for one thread.
class SlurmProvider final : public MachineProvider {
 public:
  // `here` is the provider that the nodes will use. On this host it only makes what they need, in the shared cache.
  SlurmProvider(JobPool& pool, BackendOptions options, std::shared_ptr<MachineProvider> here)
      : pool_(pool), options_(std::move(options)), here_(std::move(here)) {}

  void Prepare(const MachineSpec& spec) override { here_->Prepare(spec); }
  StartedMachine Start(const MachineSpec& spec, const Tree& workspace) override;
  StartedMachine StartSecond(const MachineSpec& spec) override;
  std::string HelpersPath() const override { return here_->HelpersPath(); }
  std::string FolderPath(const std::filesystem::path& staged) const override { return here_->FolderPath(staged); }
  Platform platform() const override { return here_->platform(); }

  // Waits for the job that the next Start() will use, so that no trial's token or time runs out in Slurm's queue.
  // Returns what the evidence says of it.
  Json Reserve();
  JobPool::JobEnd Inquire() { return pool_.Inquire(*job_); }
  // Lets the job end.
  void Dismiss() { job_.reset(); }

 private:
  StartedMachine StartOn(const std::shared_ptr<SlurmJob>& job, const MachineSpec& spec);

  JobPool& pool_;
  BackendOptions options_;
  std::shared_ptr<MachineProvider> here_;
  std::shared_ptr<SlurmJob> job_;
  bool used_ = false;
};

}  // namespace proctor
