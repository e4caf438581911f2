#include "common/host/scratch_folder.h"

#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"

namespace proctor {

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "proctor-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) Check(-1, "create", pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace proctor
