#pragma once

#include "backends/backend.h"
#include "controller/tasks/task.h"

namespace proctor::containers {

struct PrepareOptions {
  std::vector<StandIn> stand_ins;
  Upstreams hosts;
  std::string view;  // Empty for the strongest that fits.
  double time_scale = 1;
  bool refresh = false;
};

// Whether `prepared` is sound, and is what these options ask for. Those that are not given ask for nothing.
bool Suffices(const Prepared& prepared, const PrepareOptions& options);

// Builds a task's images. For a container task it then runs the solution and an idle agent, to fill the download store
// and to choose the verifier's view. Progress goes to standard error.
Prepared Prepare(Task task, Backend& backend, const PrepareOptions& options);

}  // namespace proctor::containers
