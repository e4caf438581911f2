#include "common/host/user_folder.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace proctor {
namespace {

std::filesystem::path XdgFolder(const char* variable, const char* below_home) {
  const char* base = std::getenv(variable);
  return (base != nullptr && *base == '/' ? std::filesystem::path(base) : HomeFolder() / below_home) / "proctor";
}

}  // namespace

std::filesystem::path HomeFolder() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != 0) return home;
  const passwd* user = ::getpwuid(::geteuid());
  return user != nullptr ? user->pw_dir : "";
}

std::filesystem::path ConfigFolder() { return XdgFolder("XDG_CONFIG_HOME", ".config"); }

std::filesystem::path StateFolder() { return XdgFolder("XDG_STATE_HOME", ".local/state"); }

}  // namespace proctor
