#include "common/host/secret.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <cstring>

#include "common/base/fd.h"
#include "common/model/api.h"
#include "common/text/text.h"

namespace proctor {

std::string CleanSecret(std::string_view text, const std::string& origin) {
  if (text.size() > kMaxSecretBytes) Reject("{}: longer than {} bytes, so it is no key", origin, kMaxSecretBytes);
  text = TrimRight(StripBom(text));
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.empty()) Reject("{}: it is empty", origin);
  if (text.find("_KEY=") != std::string::npos) Reject("{}: it must hold the key alone, without NAME=", origin);
  // It goes into a header, and must be found again in JSON.
  if (std::ranges::any_of(text, [](char c) { return c <= ' ' || c > '~' || c == '"' || c == '\'' || c == '\\'; })) {
    Reject("{}: it must be one word of printable ASCII, with no quotes", origin);
  }
  return std::string(text);
}

std::string ReadSecretFile(const std::filesystem::path& path, bool in_private_folder) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0) {
    const std::string cause = std::generic_category().message(errno);
    Reject("{}: cannot read it: {}", path.native(), cause);
  }
  if (!S_ISREG(info.st_mode)) Reject("{}: not a regular file", path.native());
  if (!in_private_folder && (info.st_mode & 077) != 0) {
    Reject("{}: others can read or change it (mode {:o}); run chmod 600 on it", path.native(), info.st_mode & 0777);
  }
  return CleanSecret(ReadUpTo(file.get(), kMaxSecretBytes + 1), path);
}

void ForgetKeyVariables() {
  const auto forget = [](const char* name) {
    if (char* value = name != nullptr ? std::getenv(name) : nullptr) {
      std::memset(value, 0, std::strlen(value));
      ::unsetenv(name);
    }
  };
  for (const Provider& provider : kProviders) std::ranges::for_each(provider.key_variables, forget);
}

}  // namespace proctor
