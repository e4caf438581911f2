#pragma once

#include "supervisor/service/files/image_files.h"

namespace proctor::supervisor::service {

struct ImageUser {
  std::vector<uint32_t> ids = {0, 0};  // As in CommandSpec.
  std::string home = "/";
};

// `user` is USER or USER:GROUP, each a name or a number, as in a Dockerfile. Empty is root. Throws a RequestError if
// the image has no such name.
ImageUser FindImageUser(const ImageFiles& files, const std::string& user);

}  // namespace proctor::supervisor::service
