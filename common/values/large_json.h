#pragma once

#include <functional>
#include <string>

#include "common/text/json.h"

namespace proctor {

// As ParseJsonObject(), for a text that is mostly long strings, such as files' contents. `next` gives it in pieces, and
// then an empty one. The library would hold such a string in its escaped form twice, which can be twelve times its
// size.
Json ParseLargeJsonObject(const std::function<std::string()>& next, const JsonLimits& limits,
                          size_t long_string_bytes = 1024);

// The same from a file, which must not be larger than 1 GiB.
Json ReadLargeJsonObject(int fd, const JsonLimits& limits);

}  // namespace proctor
