#pragma once

#include <string>

#include "common/text/json.h"

namespace proctor {

// It has AVX2, as guests on the other back ends usually do, and no nested virtualisation.
inline constexpr const char* kDefaultCpu = "x86-64-v3";

// The options of a new template, whose disk is imported from the volume `image` to `storage`.
Json TemplateHardware(const std::string& storage, const std::string& image);

// The CPU type for a clone that has these options from its template. `chosen` is the user's, or empty.
std::string CpuOfClone(const Json& configuration, const std::string& chosen);

// Throws unless every option is known to give the guest no way out. `data_iso` is the volume in its drive, if any.
void RequireClosedHardware(const Json& configuration, const std::string& data_iso, const std::string& what);

}  // namespace proctor
