#pragma once

#include <string>

#include "common/wire/message.h"
#include "common/wire/protocol.h"

// What the guest says, as a client gets it. Each line is built anew from the fields that we know, so nothing else gets
// through. These throw if a field is missing, of the wrong type or out of range.
namespace proctor::session {

inline constexpr int kFormat = 1;

// With the format, the ops and the limits. `machine` is what the host knows of it.
Json DescribeSession(const MachineFacts& facts, Json machine);

// For any op but "hello".
Json CheckResult(const std::string& op, const Json& result);
RequestError CheckError(const Json& fields);
Json CheckExit(const Json& fields);
Json CheckOutcome(const Json& outcome);

}  // namespace proctor::session
