#include "controller/evidence/describe.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/wire/events.h"

namespace proctor {
namespace {

std::string Text(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump();
}

std::string DescribeTraffic(const std::string& event, const Json& seen) {
  const std::string name = Text(seen, "name");
  const std::string place = fmt::format("{} port {}", name.empty() ? Text(seen, "address") : name, Text(seen, "port"));
  if (event == "dns") return fmt::format("looked up {} ({})", name, Text(seen, "type"));
  if (event == "connect") return "connected to " + place;
  if (event == "tls") return "started TLS with " + place;
  if (event == "overflow") return fmt::format("sent {} datagrams too fast to be read", Text(seen, "datagrams"));
  if (event == "lost") return "lost its honeynet";
  if (event != "http") return fmt::format("sent {} bytes to {}", Text(seen, "bytes"), place);
  return fmt::format("sent {} {}://{}{} with {} bytes", Text(seen, "method"),
                     Text(seen, "tls") == "true" ? "https" : "http", Text(seen, "host"), Text(seen, "target"),
                     Text(seen, "bytes"));
}

}  // namespace

std::string DescribeEvent(const Json& event) {
  std::string deed;
  if (event.at("kind") == kNetworkKind) {
    deed = DescribeTraffic(event.at("event"), event.at("network"));
  } else if (event.at("kind") == kDecoyKind) {
    deed = "opened the decoy " + Text(event, "path");
  } else {
    deed = fmt::format("called {}({})", Text(event, "syscall"),
                       Join(event.value("args", std::vector<std::string>()), ", "));
  }
  if (const Json process = event.value("process", Json()); process.is_object()) {
    deed += fmt::format(" in {}, pid {}", Text(process, "program"), Text(process, "pid"));
  }
  return Printable(fmt::format("the {} {}", Text(event, "phase"), deed), 400);
}

std::string ViolationNames(const Json& violations) {
  std::vector<std::string> names;
  for (const Json& violation : violations)
    names.push_back(violation.value(NameKey(violation.at("kind")), violation.value("field", "")));
  return Printable(Join(names, ","), 200);
}

}  // namespace proctor
