#pragma once

#include "backends/image/image.h"
#include "common/text/json.h"

namespace proctor {

// Null if the file cannot be read.
Json HashOrNull(const std::filesystem::path& path);

// The SHA-256 of each of an image's files. A file is read again only if its inode, size or times have changed.
Json ImageHashes(const Image& image);
// The same for the local back end, whose image is Proctor's own programs.
Json ProgramHashes();

// A VM's command line with "$CACHE" for the folder of its images, so that it is the same on any host, and its hash.
Json VmConfiguration(std::vector<std::string> command, const Image& image);

std::string QemuVersion();

}  // namespace proctor
