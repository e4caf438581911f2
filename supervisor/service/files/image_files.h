#pragma once

#include <sys/stat.h>

#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/fd.h"
#include "supervisor/service/job.h"

namespace proctor::supervisor::service {

// The files of a sandbox whose root is an image. A file is read from one of the layers, and never through the overlay:
// that could be to open a decoy, and wait for ever.
struct ImageFiles {
  // What is at `path` goes, if it is no folder or a link to one. Links lead where they would in the sandbox.
  Fd MakeFolder(const std::string& path) const;
  // An empty one, for every user to write, in the place of whatever is there.
  Job MakeFreshFolder(std::string path) const;
  void Write(const std::string& path, std::string_view text) const;
  // Empty unless it is a regular file. It is cut at 4 MiB.
  std::string Read(const std::string& path) const;

  using FirstNames = std::map<ino_t, std::string>;  // Of the files with several names that have been copied.
  // Makes the relative `path` what it is in `layer`, which belongs to `source`. Owners, modes, times, holes and hard
  // links are kept.
  Job Copy(const ImageFiles& source, const Fd& layer, std::string path, FirstNames& first_names) const;

  Fd merged;
  Fd upper;  // Only what has changed.
  Fd lower;  // The image.
  uid_t first_id = 0;
  std::time_t created = 0;
};

// Nullopt if it is not there, or only by way of a link.
std::optional<struct stat> InspectBelow(int root, const std::string& path);

}  // namespace proctor::supervisor::service
