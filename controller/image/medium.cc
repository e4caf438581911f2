#include "controller/image/medium.h"

#include "common/base/error.h"
#include "controller/image/image.h"

namespace proctor {

Medium EnsureMedium(const MediumRequest& /*request*/) { Fail("not built yet"); }
std::filesystem::path EnsureDisk(const ImageRequest& /*request*/) { Fail("not built yet"); }

}  // namespace proctor
