#include "controller/session/guest_reports.h"

#include "common/base/install.h"
#include "common/config/json_node.h"
#include "common/text/text.h"
#include "common/wire/tunnel.h"
#include "controller/session/requests.h"

namespace proctor::session {
namespace {

constexpr int64_t kMaxExactInteger = int64_t{1} << 53;  // Many readers of JSON round what is larger.
constexpr int64_t kMaxLandlockAbi = 1000;
constexpr size_t kMaxViolations = 2000;  // More than there are system calls, decoys and kinds of network event.

Json NullIf(int64_t none, int64_t value) { return value == none ? Json() : Json(value); }

Json CheckEnding(const Node& node) {
  return {{"end", node.Get("end").OneOf({"exited", "timeout", "cpu", "oom", "violation", "stopped"})},
          {"exit_code", NullIf(-1, node.Get("exit_code").Integer(-1, 255))},
          {"signal", NullIf(0, node.Get("signal").Integer(0, 127))},
          {"wall_sec", node.Get("wall_sec").Number(0, kMaxExactInteger)},
          {"cpu_sec", node.Get("cpu_sec").Number(0, kMaxExactInteger)}};
}

}  // namespace

Json DescribeSession(const MachineFacts& facts, Json machine) {
  machine.update({{"format", kFormat},
                  {"version", kVersion},
                  {"kernel", Printable(facts.kernel, 100)},
                  {"landlock_abi", ToNode(facts.landlock_abi, "landlock_abi").Integer(0, kMaxLandlockAbi)},
                  {"ops", PublicOps()}});
  machine["limits"] = {{"line_bytes", kMaxLineBytes},
                       {"batch_requests", kMaxBatchRequests},
                       {"pending_requests", kMaxPendingRequests},
                       {"volumes", kMaxVolumes},
                       {"sandboxes", kMaxSandboxes},
                       {"execs", kMaxExecs},
                       {"streams", kMaxStreams},
                       {"listeners", kMaxListeners},
                       {"connections", Tunnel::kMaxConnections},
                       {"input_window", kInputWindowBytes}};
  return machine;
}

Json CheckResult(const std::string& op, const Json& result) {
  if (op == "sandbox.destroy") return CheckOutcome(result);
  const Node node = ToNode(result, "a result");
  if (op == "volume.copy") return {{"dropped", node.Get("dropped").Integer(0, kMaxExactInteger)}};
  if (op != "sandbox.create") return Json::object();
  return {{"uid", node.Get("uid").Integer(1, UINT32_MAX)},
          {"landlock_abi", node.Get("landlock_abi").Integer(0, kMaxLandlockAbi)}};
}

RequestError CheckError(const Json& fields) {
  const Node node = ToNode(fields, "an error");
  return {node.Get("code").OneOf({kInvalidCode, kNotFoundCode, kExistsCode, kWrongStateCode, kLimitCode,
                                  kCannotExecuteCode, kCancelledCode}),
          node.Get("message").String()};
}

Json CheckExit(const Json& fields) { return CheckEnding(ToNode(fields, "an exit")); }

Json CheckOutcome(const Json& outcome) {
  const Node node = ToNode(outcome, "an outcome");
  Json checked = CheckEnding(node);
  checked["landlock_abi"] = node.Get("landlock_abi").Integer(0, kMaxLandlockAbi);
  Json& violations = checked["violations"] = Json::array();
  if (node.Get("violations").Items().size() > kMaxViolations) node.Reject("too many violations");
  for (const Node& item : node.Get("violations").Items()) {
    const std::string& kind = item.Get("kind").OneOf({kSyscallKind, kDecoyKind, kNetworkKind});
    violations.push_back({{"kind", kind},
                          {"name", Printable(item.Get(NameKey(kind)).String(), 255)},
                          {"count", item.Get("count").Integer(0, kMaxExactInteger)}});
  }
  return checked;
}

}  // namespace proctor::session
