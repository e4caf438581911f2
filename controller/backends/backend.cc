#include "controller/backends/backend.h"

#include <algorithm>
#include <cmath>

#include "controller/backends/local.h"
#include "controller/backends/qemu.h"
#include "controller/proxmox/provider.h"

namespace proctor {
namespace {

constexpr int64_t kGuestOverheadMb = 512;

}  // namespace

Needs NeedsOf(const Task& task) {
  const Limits& agent = task.agent_policy.limits;
  const Limits& runner = task.runner_policy.limits;
  // Files live in the guest's memory: the tests, and the submission before, during and after a build.
  const int64_t files = Measure(task.tests, "").bytes + 3 * (Measure(task.workspace, "").bytes + kMaxAddedBytes);
  const bool two_runners =
      std::ranges::any_of(task.checks, [](const TaskCheck& check) { return !check.mutants.empty(); });
  return {task.packages,
          std::max(agent.memory_mb, (two_runners ? 2 : 1) * runner.memory_mb + task.scorer_policy.limits.memory_mb) +
              (files >> 20) + kGuestOverheadMb,
          std::clamp<int64_t>(std::llround(std::ceil(std::max(agent.cpus, runner.cpus))), 2, 64)};
}

std::shared_ptr<MachineProvider> MakeProvider(const BackendOptions& options) {
  if (options.name == "local") return MakeLocalProvider(options);
  return options.name == "proxmox" ? MakeProxmoxProvider(options) : MakeQemuProvider(options);
}

void Backend::Prepare(const Needs& needs) {
  largest_.memory_mb = std::max(largest_.memory_mb, needs.memory_mb);
  largest_.cpus = std::max(largest_.cpus, needs.cpus);
  provider_->Prepare(needs, agent_);
}

Needs Backend::Sized(const Needs& needs) const {
  return options_.reuse ? Needs{needs.packages, largest_.memory_mb, largest_.cpus} : needs;
}

Session& Backend::Acquire(const Needs& needs, const Tree& workspace) {
  if (session_ && (is_local() || needs.packages == packages_)) return *session_;
  Release(/*sound=*/false);
  description_ = {{"source", "host"}, {"backend", options_.name}};
  StartedMachine started = provider_->Start(Sized(needs), workspace);
  if (started.description.is_object()) description_.update(started.description);
  session_ = std::make_unique<Session>(std::move(started.machine), std::move(started.greeting));
  fingerprint_ = std::move(started.fingerprint);
  packages_ = needs.packages;
  return *session_;
}

void Backend::Release(bool sound) {
  if (sound && options_.reuse) return;
  fingerprint_ = nullptr;  // It may hold the machine too.
  session_.reset();
}

std::string Backend::Isolation() const { return is_local() ? "namespaces" : options_.reuse ? "shared-vm" : "vm"; }

}  // namespace proctor
