#pragma once

#include <functional>
#include <string>

#include "common/wire/tree_stream.h"

namespace proctor {

// Has the script use-medium mount the medium whose manifest has this hash, check it and install its packages. It stays
// mounted in our own namespace, in a folder that only root can enter. `wait` must return when its descriptor is ready.
void UseMedium(const std::string& manifest_sha256, const std::function<void(int fd)>& wait);

void ReadMediumFile(const std::string& path, const OnData& on_data);

}  // namespace proctor
