#pragma once

#include <string>
#include <string_view>

#include "common/config/node.h"

namespace proctor {

Node ParseTomlConfig(std::string_view text, const std::string& file);

}  // namespace proctor
