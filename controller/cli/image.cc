// proctor image build, and proctor image iso
#include "controller/image/image.h"

#include "common/base/error.h"
#include "controller/cli/commands.h"
#include "controller/cli/table.h"

namespace proctor {

int ImageBuildCommand(const Options& options) {
  const Image image = EnsureImage({.packages = options.backend.packages, .refresh = options.refresh});
  PrintResult(options.json ? DumpJson({{"base", image.base}, {"layer", image.layer}}) + "\n"
                           : FormatTable({{"base", image.base}, {"layer", image.layer}}));
  if (!options.backend.packages.empty()) {
    fmt::print(stderr,
               "proctor: trials use this image when --packages, proctor.toml or the task names the same packages\n");
  }
  return 0;
}

int ImageIsoCommand(const Options& /*options*/) { Fail("not built yet"); }

}  // namespace proctor
