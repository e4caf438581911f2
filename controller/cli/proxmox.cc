#include "common/base/error.h"
#include "controller/cli/commands.h"

namespace proctor {

int ImageUploadCommand(const Options& /*options*/) { Fail("not built yet"); }
int CleanupCommand(const Options& /*options*/) { Fail("not built yet"); }

}  // namespace proctor
