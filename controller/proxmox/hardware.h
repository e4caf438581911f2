#pragma once

#include <string>

#include "common/base/json.h"

namespace proctor {

// The options of a new template, whose disk is imported from the volume `image` to `storage`.
Json TemplateHardware(const std::string& storage, const std::string& image);

// Throws unless every option is known to give the guest no way out. `medium` is the volume in its drive, if any.
void RequireClosedHardware(const Json& configuration, const std::string& medium, const std::string& what);

}  // namespace proctor
