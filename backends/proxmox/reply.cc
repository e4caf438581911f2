#include "backends/proxmox/reply.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "host-shim/machine.h"

namespace proctor {
namespace {

constexpr JsonLimits kReplyLimits = {.depth = 8, .members = 1000, .values = 200'000};
constexpr size_t kMaxComplaintBytes = 400;

// 595 to 599 are what one node reports when it cannot reach another, or its own privileged daemon.
bool IsProxyFailure(long status) { return (status >= 502 && status <= 504) || (status >= 595 && status <= 599); }

std::string Complaint(const ProxmoxReply& reply, std::string_view secret) {
  std::string text = reply.reason;
  try {
    const Json body = ParseJsonObject(reply.body, kReplyLimits);
    if (const std::string message = ProxmoxField(body, "message"); !message.empty()) text = TrimRight(message);
    const Json errors = body.value("errors", Json::object());
    for (const auto& item : errors.items()) {
      text += fmt::format(" {}: {}", item.key(), TrimRight(ProxmoxField(errors, item.key())));
    }
  } catch (const std::exception&) {
    // An error need not have a body.
  }
  if (!secret.empty() && text.find(secret) != std::string::npos) return "(a text that holds the token)";
  return Printable(text, kMaxComplaintBytes);
}

}  // namespace

Json ProxmoxData(const ProxmoxReply& reply, std::string_view secret) {
  if (reply.status != 200) {
    const std::string message = fmt::format("Proxmox answered {}: {}", reply.status, Complaint(reply, secret));
    if (IsProxyFailure(reply.status)) throw TransportError(message);
    throw ProxmoxRefusal(reply.status, message);
  }
  try {
    return std::move(ParseJsonObject(reply.body, kReplyLimits).at("data"));
  } catch (const std::exception&) {
    Fail("Proxmox sent a malformed reply");
  }
}

std::string ProxmoxField(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : DumpJson(*found);
}

const Json::array_t& ProxmoxList(const Json& data) {
  if (!data.is_array()) Fail("Proxmox sent a malformed list");
  return data.get_ref<const Json::array_t&>();
}

std::vector<std::string> ProxmoxOptions(const Json& configuration) {
  if (!configuration.is_object()) Fail("Proxmox sent a malformed configuration");
  std::vector<std::string> lines;
  for (const auto& item : configuration.items()) {
    // A backup sets a lock for a while, and the digest covers that.
    if (item.key() == "digest" || item.key() == "lock") continue;
    lines.push_back(Printable(item.key() + ": " + ProxmoxField(configuration, item.key()), kMaxProxmoxReplyBytes));
  }
  return lines;
}

}  // namespace proctor
