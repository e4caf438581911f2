#include "controller/trials/run_in_sandbox.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/machine_spec.h"

namespace proctor {

CommandResult RunInSandbox(Backend& backend, std::vector<std::string> argv, Tree files, double time_scale) {
  Task task = EmptyTask();
  task.workspace = std::move(files);
  backend.Prepare(MachineSpecOf(task));
  Trial trial;
  trial.time_scale = time_scale;
  RunTrial(backend, task, {.name = "command", .argv = std::move(argv), .built_in = true}, trial);
  if (trial.error) Fail("{}", *trial.error);
  AgentRun& run = trial.agent_run.value();
  if (run.outcome.exit_code != 0) {
    throw CommandFailed(run.outcome.end != "exited" ? "it ended with " + run.outcome.end
                                                    : Split(TrimRight(run.err.kept), '\n').back());
  }
  return {std::move(run.out.kept), std::move(trial.submission.value().files)};
}

}  // namespace proctor
