#include "controller/run/options.h"

#include "backends/image/cache.h"
#include "common/base/error.h"
#include "common/host/real_path.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

void CheckSplitOptions(const RunOptions& options) {
  if (options.backend.name == "local") Reject("--split-vm needs two kernels, and --backend local has only this one");
  if (options.backend.reuse) Reject("--split-vm gives each trial two new VMs, so it cannot --reuse-vm");
  if (options.cross_check) Reject("--split-vm cannot --cross-check, which runs the hidden tests beside the submission");
}

}  // namespace

void CheckSweepOptions(const RunOptions& options) {
  const SweepOptions& sweep = options.sweep;
  if (sweep.resume && options.out.empty()) Reject("--resume needs --out, to name the run folder");
  if (options.split_vm) CheckSplitOptions(options);
  if (sweep.executor != "slurm") {
    if (!sweep.slurm_options.empty() || !sweep.slurm_listen.empty() || !sweep.slurm_dir.empty())
      Reject("--slurm-option, --slurm-listen and --slurm-dir need --executor slurm");
    return;
  }
  if (options.backend.name == "proxmox") Reject("--executor slurm runs --backend qemu or local on its nodes");
  if (options.backend.reuse) Reject("--executor slurm gives each trial a job of its own, so it cannot --reuse-vm");
  for (const std::string& option : sweep.slurm_options) {
    if (!option.starts_with("--") || option.size() == 2)
      Reject("--slurm-option '{}': expected one of sbatch's long options, such as --time=30", Printable(option, 100));
  }
}

std::filesystem::path SlurmFolder(const SweepOptions& options) {
  static const std::string name = "proctor-" + RandomHex(8);
  return RealPath(options.slurm_dir.empty() ? CacheDir() : std::filesystem::path(options.slurm_dir)) / name;
}

}  // namespace proctor
