#pragma once

#include <set>

#include "backends/proxmox/api.h"
#include "host-shim/machine.h"

namespace proctor {

// Carries frames to and from a running VM through the guest agent's file commands, which are safe to repeat and need no
// privilege to run anything. The VM belongs to the caller.
class ProxmoxMachine final : public Machine {
 public:
  // Waits for proctord to start, and tells it which of the guest's paths a sandbox may be given to write.
  ProxmoxMachine(ProxmoxEndpoint endpoint, std::string_view node, int64_t id, double boot_sec,
                 const std::set<std::string>& writable = {});

  void Deliver(std::string_view frame) override;
  std::optional<std::string> Collect(std::vector<pollfd> also) override;

 private:
  Json AskAgent(const std::string& method, const char* command, const Json& parameters);
  std::string ReadMailbox();
  void AllowWriting(const std::set<std::string>& paths);

  ProxmoxApi api_;
  std::string path_;
  bool booted_ = false;
  std::string last_frame_;
  int pause_ms_ = 0;
};

}  // namespace proctor
