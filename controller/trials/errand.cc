#include "controller/trials/errand.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {

ErrandResult RunErrand(Backend& backend, std::vector<std::string> argv, Tree files, double time_scale) {
  Task task = EmptyTask();
  task.workspace = std::move(files);
  backend.Prepare(NeedsOf(task));
  Trial trial;
  trial.time_scale = time_scale;
  RunTrial(backend, task, {.name = "errand", .argv = std::move(argv), .built_in = true}, trial);
  if (trial.error) Fail("{}", *trial.error);
  AgentRun& run = trial.agent_run.value();
  if (run.outcome.exit_code != 0) {
    throw ErrandFailed(run.outcome.end != "exited" ? "it ended with " + run.outcome.end
                                                   : Split(TrimRight(run.err.kept), '\n').back());
  }
  return {std::move(run.out.kept), std::move(trial.submission.value().files)};
}

}  // namespace proctor
