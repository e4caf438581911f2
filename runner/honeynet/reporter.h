#pragma once

#include <string>
#include <string_view>

#include "common/text/json.h"

namespace proctor {

inline constexpr int kSupervisorFd = 3;
inline constexpr size_t kKeptBodyBytes = 16 << 10;

void SendToSupervisor(std::string_view packet);

// `name` is one of kNetworkEvents. Returns once the supervisor lets us answer. Any thread may call it.
void Report(const char* name, const Json& detail);

// Keeps the start of `bytes` exactly: under `key` if it is text, and otherwise under `key`_base64.
void Keep(Json& detail, const std::string& key, std::string_view bytes, size_t limit = kKeptBodyBytes);

}  // namespace proctor
