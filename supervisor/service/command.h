#pragma once

#include <span>
#include <string>

#include "supervisor/service/context.h"

namespace proctor::supervisor::service {

// `proctord exec`: one sandbox, joined to our standard streams by pipes so that it never holds the operator's terminal.
// `words` are those after "exec". Returns the exit status.
int RunCommand(Context& context, std::span<const std::string> words);

}  // namespace proctor::supervisor::service
