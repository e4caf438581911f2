#pragma once

#include <filesystem>

#include "common/base/error.h"
#include "common/text/json.h"
#include "supervisor/call/request.h"

namespace proctor::call {

// A well-formed request that the jobs' state does not allow. Drivers depend on `code`.
struct Refusal : InputError {
  Refusal(const char* why, const std::string& message) : InputError(message), code(why) {}
  const char* code;
};

// Carries out `request` on the jobs in the folder `state`. Doing so again, later or at the same time, changes nothing.
Json Answer(const std::filesystem::path& state, const Request& request);

}  // namespace proctor::call
