#include "common/host/interrupt.h"
#include "controller/cli/commands.h"
#include "controller/session/serve.h"
#include "controller/trials/machine_spec.h"

namespace proctor {

int SessionCommand(Options options) try {
  const RunPolicies policies(options.policy);
  MachineSpec spec = MachineSpecOf(EmptyTask(policies));
  if (options.vm_memory_mb != 0) spec.memory_mb = options.vm_memory_mb;
  if (options.vm_cpus != 0) spec.cpus = options.vm_cpus;
  options.backend.reuse = false;  // proctor.toml may ask for it, but a session has one machine of its own.
  session::Serve(options.backend, spec, policies);
  return 0;
} catch (const Interrupted& interrupt) {
  return 128 + interrupt.signal;  // It has no trials to speak of.
}

}  // namespace proctor
