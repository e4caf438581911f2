#pragma once

#include "runner/honeynet/names.h"
#include "runner/honeynet/stream.h"

namespace proctor {

// Reads a connection to its end. DNS on port 53 and HTTP on any other are answered; the rest is reported as data.
void Converse(ClientStream& stream, const Json& peer, Names& names);

}  // namespace proctor
