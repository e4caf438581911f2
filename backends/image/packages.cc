#include "backends/image/packages.h"

#include <fcntl.h>

#include <sstream>
#include <vector>

#include "backends/image/recipe.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RefuseDownload(const fs::path& file, std::string_view cause) {
  Fail("{}: {}; `proctor image iso --refresh` downloads it again, and so does a run once the folder is deleted",
       file.native(), cause);
}

Fd OpenDownload(const fs::path& file) {
  Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) RefuseDownload(file, std::generic_category().message(errno));
  return fd;
}

}  // namespace

fs::path EnsurePackages(const std::set<std::string>& packages, bool refresh) {
  const std::vector<std::string> names(packages.begin(), packages.end());
  fs::path entry = CacheEntry("packages", {RecipeDir() / "make-packages"}, Join(names, " "));
  EnsureEntry(entry, "make-packages", names, refresh, "fetching the Debian 13 packages " + Join(names, ", "));
  return entry;
}

std::map<std::string, std::string> VerifyPackages(const fs::path& dir) {
  std::map<std::string, std::string> files;
  std::istringstream lines(ReadUpTo(OpenDownload(dir / "SHA256SUMS").get(), SIZE_MAX));
  for (std::string hash, path; lines >> hash >> path; files[path] = hash) {
    if (Sha256HexOfFile(OpenDownload(dir / path).get()) != hash)
      RefuseDownload(dir / path, "it has changed since apt verified it");
  }
  if (files.empty()) RefuseDownload(dir / "SHA256SUMS", "it lists no file");
  return files;
}

}  // namespace proctor
