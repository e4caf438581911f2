#include "common/base/install.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>

#include <array>
#endif

namespace proctor {
namespace {

std::filesystem::path RunningProgram() {
#ifdef __APPLE__
  std::array<char, 4096> path{};
  uint32_t size = path.size();
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.data());
#else
  return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

}  // namespace

const std::filesystem::path& InstallPrefix(const char* known) {
  static const std::filesystem::path prefix = known != nullptr ? known : RunningProgram().parent_path().parent_path();
  return prefix;
}

}  // namespace proctor
