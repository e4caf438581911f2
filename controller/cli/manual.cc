#include "controller/cli/manual.h"

#include "common/base/error.h"

namespace proctor {

std::string Manual(const CLI::App& /*app*/, const std::string& /*kind*/) { Fail("not built yet"); }

}  // namespace proctor
