// proctor trajectory
#include "controller/report/trajectory.h"

#include "common/host/table.h"
#include "controller/cli/commands.h"

namespace proctor {

int TrajectoryCommand(const Options& options) {
  PrintResult(DumpJson(Trajectory(ReadTrial(options.run)), 1) + "\n");
  return 0;
}

}  // namespace proctor
