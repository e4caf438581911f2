#include "controller/cli/session.h"

#include <CLI/CLI.hpp>

#include "common/host/interrupt.h"
#include "controller/cli/commands.h"
#include "controller/cli/container_flags.h"
#include "controller/containers/preparations.h"
#include "controller/session/serve.h"
#include "controller/tasks/container_source.h"
#include "controller/trials/machine_spec.h"

namespace proctor {

CLI::App& AddSessionCommand(CLI::App& app, Options& options) {
  CLI::App& session = *app.add_subcommand("session", "Serve sandboxes to a program, as JSON lines on stdin and stdout");
  CLI::Option* source = session.add_option("SOURCE", options.source,
                                           "Containers to start: a compose file, a Dockerfile, image:NAME or a task");
  session.add_option("--policy", options.policy, "The default policy, and the most that any sandbox's may grant")
      ->type_name("FILE");
  session.add_option("--vm-memory-mb", options.vm_memory_mb, "The VM's memory, for all sandboxes and volumes")
      ->check(CLI::Range(512, 1 << 20));
  session.add_option("--vm-cpus", options.vm_cpus, "The VM's CPUs")->check(CLI::Range(1, 64));
  AddEnvFlag(session, options);
  session.add_flag("--fetch", options.fetch, "Let package requests that the download store lacks through")
      ->needs(source);
  session
      .add_option_function<std::string>(
          "--separate-verifier", [&options](const std::string& step) { options.verifier_step = step; },
          "Start the separate verifier of this step of the task, or with '' of the first that has one")
      ->type_name("STEP")
      ->needs(source);
  return session;
}

int SessionCommand(Options options) try {
  const RunPolicies policies(options.policy);
  Task task =
      options.source.empty() ? EmptyTask(policies) : containers::LoadSource(options.source, policies, options.values);
  containers::UsePreparation(task);
  if (options.verifier_step) containers::UseSeparateVerifier(*options.verifier_step, task);
  MachineSpec spec = MachineSpecOf(task);
  if (options.vm_memory_mb != 0) spec.memory_mb = options.vm_memory_mb;
  if (options.vm_cpus != 0) spec.cpus = options.vm_cpus;
  options.backend.reuse = false;  // proctor.toml may ask for it, but a session has one machine of its own.
  session::Serve(options.backend, spec, policies,
                 {task, options.fetch ? StoreUse::kFetch : StoreUse::kStoredOnly, options.time_scale});
  return 0;
} catch (const Interrupted& interrupt) {
  return 128 + interrupt.signal;  // It has no trials to speak of.
}

}  // namespace proctor
