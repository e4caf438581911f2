#include "common/base/error.h"
#include "controller/cli/commands.h"

namespace proctor {

int NodeCommand(const Options& /*options*/) { Fail("not built yet"); }

}  // namespace proctor
