#include "backends/proxmox/machine.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/encoding.h"
#include "common/wire/frame.h"
#include "common/wire/protocol.h"
#include "host-shim/mailbox.h"

namespace proctor {
namespace {

// Each poll occupies one of the few workers that serve the whole node.
constexpr int kLongestPollPauseMs = 250;

std::string InMailbox(const char* name) { return fmt::format("{}/{}", kMailboxDir, name); }

}  // namespace

ProxmoxMachine::ProxmoxMachine(ProxmoxEndpoint endpoint, std::string_view node, int64_t id, double boot_sec,
                               const std::set<std::string>& writable)
    : api_(std::move(endpoint)), path_(ProxmoxVmPath(node, id)) {
  const double began = Now();
  while (!booted_) {
    try {
      ReadMailbox();
      if (!writable.empty()) AllowWriting(writable);
      booted_ = true;
    } catch (const TransportError& fault) {
      if (Now() > began + boot_sec) Fail("proctord did not start within {:.0f} s: {}", boot_sec, fault.what());
      WaitFor({}, 10 + static_cast<int>((Now() - began) * 100));
    }
  }
}

Json ProxmoxMachine::AskAgent(const std::string& method, const char* command, const Json& parameters) try {
  return api_.Call(method, fmt::format("{}/agent/{}", path_, command), parameters);
} catch (const ProxmoxRefusal& refusal) {
  if (booted_ && refusal.Says("No such file or directory")) Fail("the VM failed: proctord has ended");
  const bool stopped = refusal.Says("not running") && !refusal.Says("guest agent is not running");
  if (refusal.status() != 500 || stopped || refusal.Says(".conf' does not exist")) {
    Fail("the VM failed: {}", refusal.what());
  }
  // The guest agent may be starting, or restarting and so without our file handle, or the node may be overloaded.
  throw TransportError(refusal.what());
}

std::string ProxmoxMachine::ReadMailbox() {
  const Json file = AskAgent("GET", "file-read", {{"file", InMailbox(kToHostFile)}});
  if (!file.contains("content")) Fail("Proxmox sent a malformed file");
  std::string frame = ProxmoxField(file, "content");
  if (frame.size() > kMaxCollectedText) Fail("the guest's mailbox holds more than a frame");
  return frame;
}

// We do the encoding, because Proxmox's own fails on a path that is not ASCII.
void ProxmoxMachine::AllowWriting(const std::set<std::string>& paths) {
  AskAgent("POST", "file-write",
           {{"file", InMailbox(kWritableListFile)}, {"content", Base64Encode(WritableList(paths))}, {"encode", 0}});
}

void ProxmoxMachine::Deliver(std::string_view frame) {
  AskAgent("POST", "file-write", {{"file", InMailbox(kToGuestFile)}, {"content", frame}});
  pause_ms_ = 0;
}

// The guest cannot call us, so we poll: at once while frames flow, and less often while nothing changes.
std::optional<std::string> ProxmoxMachine::Collect(std::vector<pollfd> also) {
  if (WaitFor(also, pause_ms_) && pause_ms_ > 0) {
    pause_ms_ = 0;
    return std::nullopt;
  }
  std::string frame = ReadMailbox();
  pause_ms_ = frame == last_frame_ ? std::min(pause_ms_ * 3 / 2 + 2, kLongestPollPauseMs) : 0;
  last_frame_ = frame;
  return frame;
}

}  // namespace proctor
