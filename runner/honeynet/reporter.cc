#include "runner/honeynet/reporter.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "common/base/fd.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {

// Without the supervisor nothing is recorded, so nothing may be answered.
void SendToSupervisor(std::string_view packet) {
  if (::write(kSupervisorFd, packet.data(), packet.size()) < 0) std::_Exit(1);
}

void Report(const char* name, const Json& detail) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  SendToSupervisor(name + ("\n" + DumpJson(detail)));
  char acknowledgement = 0;
  if (::read(kSupervisorFd, &acknowledgement, 1) != 1) std::_Exit(1);
}

void Keep(Json& detail, const std::string& key, std::string_view bytes, size_t limit) {
  bytes = bytes.substr(0, limit);
  // An escape takes six bytes, which would overflow a packet.
  const auto is_control = [](unsigned char c) { return (c < ' ' || c == 0x7F) && c != '\n' && c != '\r' && c != '\t'; };
  if (std::ranges::none_of(bytes, is_control) && FindInvalidUtf8(bytes) == std::string_view::npos) {
    detail[key] = bytes;
  } else {
    detail[key + "_base64"] = Base64Encode(bytes);
  }
}

}  // namespace proctor
