#pragma once

#include "supervisor/service/context.h"

namespace proctor::supervisor::service {

// `proctord serve`: tries the guards, and then holds one session with the host. It ends when the host or root does.
[[noreturn]] void Serve(Context& context, bool in_vm);

}  // namespace proctor::supervisor::service
