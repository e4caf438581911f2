#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/text/json.h"

// What a sandbox's tripwires report.
namespace proctor {

inline constexpr const char* kSyscallKind = "syscall";
inline constexpr const char* kDecoyKind = "decoy";
inline constexpr const char* kNetworkKind = "network";

// What the honeynet can report, and "lost" for its own end.
inline constexpr std::array kNetworkEvents = {"dns", "connect", "tls", "http", "data", "datagram", "overflow", "lost"};
inline constexpr size_t kMaxReportBytes = size_t{96} << 10;

// Every violation is counted, and the first ones of each name become events. The bounds are by name, so that a flood of
// one cannot hide another.
inline constexpr int64_t kMaxEventsByName = 50;
inline constexpr int64_t kMaxNetworkEventsByName = 1000;
inline constexpr size_t kMaxReportBytesByName = size_t{2} << 20;

struct Violation {
  std::string kind;
  std::string name;  // The call, the decoy's path, or one of kNetworkEvents.
  int64_t count = 0;
};

// The key under which evidence has a violation's name.
inline const char* NameKey(const std::string& kind) {
  return kind == kSyscallKind ? "syscall" : kind == kDecoyKind ? "path" : "event";
}

inline void to_json(Json& json, const Violation& violation) {
  json = {{"kind", violation.kind}, {NameKey(violation.kind), violation.name}, {"count", violation.count}};
}

inline void from_json(const Json& json, Violation& violation) {
  json.at("kind").get_to(violation.kind);
  json.at(NameKey(violation.kind)).get_to(violation.name);
  json.at("count").get_to(violation.count);
}

struct Event {
  std::string kind;
  std::string name;
  std::string response;          // "recorded", "held" or "halted".
  double at_sec = 0;             // Since the sandbox started, without the time on hold.
  Json detail = Json::object();  // What the kernel says: "args" and "process".
  std::string report = {};       // What the honeynet says. It is JSON, which proctord passes on unread.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, kind, name, response, at_sec, detail)

}  // namespace proctor
