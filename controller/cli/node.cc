// proctor node FOLDER NAME NODE RESTARTS
#include "backends/slurm/node.h"

#include <sstream>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/interrupt.h"
#include "controller/cli/commands.h"

namespace proctor {

int NodeCommand(const Options& options) try {
  const std::vector<std::string>& words = options.node;
  int64_t restarts = 0;
  if (words.size() != 4 || !(std::istringstream(words[3]) >> restarts))
    Reject("`proctor node` is started by the jobs of --executor slurm");
  ServeAsNode(SecretFile(words[0], words[1]), {kVersion, words[2], restarts});
  return 0;
} catch (const Interrupted& interrupt) {
  Fail("the job got signal {}", interrupt.signal);
}

}  // namespace proctor
