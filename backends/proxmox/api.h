#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "backends/proxmox/reply.h"

namespace proctor {

struct ProxmoxEndpoint {
  std::string url;          // From ProxmoxOrigin().
  std::string fingerprint;  // The SHA-256 of the one certificate that is accepted, in lower-case hex.
  std::string token;        // USER@REALM!NAME=SECRET
  long request_sec = 40;    // Above the 30 s for which one node waits for another.
};

// "https://HOST:PORT", or nothing unless `url` is an https address with no user and no path of its own.
std::string ProxmoxOrigin(const std::string& url);
// As Proxmox shows it.
std::string ShowFingerprint(std::string_view hex);
std::string PercentEncode(std::string_view text);
std::string ProxmoxVmPath(std::string_view node, int64_t id);

// One connection to the REST API, for one thread at a time. A call returns or throws as ProxmoxData() does, and throws
// TransportError if no whole reply came. It may then have taken effect, even twice.
class ProxmoxApi {
 public:
  explicit ProxmoxApi(ProxmoxEndpoint endpoint);

  Json Call(const std::string& method, const std::string& path, const Json& parameters = Json::object());
  Json Upload(const std::string& path, const std::string& content, const std::filesystem::path& file,
              const std::string& name, const std::string& sha256);

  // Otherwise Ctrl-C cuts a GET or an upload short. It never cuts another call, whose effect must be found afterwards.
  void IgnoreInterrupts() { heeds_interrupts_ = false; }
  bool heeds_interrupts() const { return heeds_interrupts_; }

 private:
  ProxmoxEndpoint endpoint_;
  std::unique_ptr<void, void (*)(void*)> curl_;
  bool heeds_interrupts_ = true;
};

}  // namespace proctor
