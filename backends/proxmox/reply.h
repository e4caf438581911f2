#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/text/json.h"

// What Proxmox answers. Part of it comes from a guest, so none of it is trusted.
namespace proctor {

inline constexpr size_t kMaxProxmoxReplyBytes = size_t{4} << 20;

// Proxmox heard the request and said no.
class ProxmoxRefusal : public std::runtime_error {
 public:
  ProxmoxRefusal(long status, const std::string& message) : std::runtime_error(message), status_(status) {}

  long status() const { return status_; }
  // Nearly every failure is a 500, so only the text tells them apart.
  bool Says(std::string_view words) const { return std::string_view(what()).find(words) != std::string_view::npos; }

 private:
  long status_;
};

struct ProxmoxReply {
  long status = 0;
  std::string reason;  // Before Proxmox VE 8.4, the only place for an error's text.
  std::string body;
};

// The reply's "data". Throws TransportError if a proxy on the way failed, a ProxmoxRefusal for any other status but
// 200, and a plain error if the reply is malformed. No message holds `secret`.
Json ProxmoxData(const ProxmoxReply& reply, std::string_view secret);

// A string or a number as text, since Perl sends either for the other. Empty if `object` has no such member.
std::string ProxmoxField(const Json& object, std::string_view name);
const Json::array_t& ProxmoxList(const Json& data);

// A VM's options as sorted "name: value" lines, without those that come and go by themselves.
std::vector<std::string> ProxmoxOptions(const Json& configuration);

}  // namespace proctor
