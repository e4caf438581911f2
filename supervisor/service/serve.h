#pragma once

#include "supervisor/service/event_loop.h"
#include "supervisor/service/port.h"

namespace proctor {

// Answers the controller's requests, one at a time. It leaves only by throwing Shutdown.
[[noreturn]] void Serve(EventLoop& loop, Port& port);

}  // namespace proctor
