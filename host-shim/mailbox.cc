#include "host-shim/mailbox.h"

#include <algorithm>
#include <utility>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/encoding.h"
#include "common/wire/frame.h"
#include "common/wire/protocol.h"

namespace proctor {
namespace {

constexpr int kLongestPauseMs = 20;
constexpr double kHandleLifeSec = 5;  // An open file does not show that proctord has died and its mailbox is gone.
constexpr size_t kHeadBytes = 4096;

}  // namespace

std::string WritableList(const std::set<std::string>& paths) {
  std::string list;
  for (const std::string& path : paths) list += path + '\0';
  return list;
}

int64_t QgaMailbox::OpenFile(const char* name, const char* mode, double timeout_sec) {
  const Json handle = agent_.Execute(
      {{"guest-file-open", {{"path", fmt::format("{}/{}", kMailboxDir, name)}, {"mode", mode}}}}, timeout_sec);
  if (!handle.is_number_integer()) throw TransportError("the guest agent sent a malformed handle");
  return handle.get<int64_t>();
}

bool QgaMailbox::Exists(double timeout_sec) try {
  agent_.Execute({{"guest-file-close", {{"handle", OpenFile(kToHostFile, "r", timeout_sec)}}}}, timeout_sec);
  return true;
} catch (const QgaRefusal&) {
  return false;
}

void QgaMailbox::AllowWriting(const std::set<std::string>& paths, double timeout_sec) {
  const int64_t handle = OpenFile(kWritableListFile, "w", timeout_sec);
  agent_.Execute({{"guest-file-write", {{"handle", handle}, {"buf-b64", Base64Encode(WritableList(paths))}}},
                  {"guest-file-close", {{"handle", handle}}}},
                 timeout_sec);
}

void QgaMailbox::Reopen() {
  if (Now() < good_until_) return;
  for (std::optional<int64_t>* handle : {&to_guest_, &to_host_}) {
    try {
      if (*handle) agent_.Execute({{"guest-file-close", {{"handle", *std::exchange(*handle, std::nullopt)}}}});
    } catch (const QgaRefusal&) {
      // The agent that opened it has ended.
    }
  }
  try {
    to_guest_ = OpenFile(kToGuestFile, "r+");
    to_host_ = OpenFile(kToHostFile, "r");
  } catch (const QgaRefusal& refusal) {
    Fail("proctord has ended ({})", refusal.what());
  }
  good_until_ = Now() + kHandleLifeSec;
}

Json QgaMailbox::AtStart(int64_t handle, std::vector<QgaClient::Request> requests) try {
  requests.insert(requests.begin(), {"guest-file-seek", {{"offset", 0}, {"whence", "set"}}});
  for (QgaClient::Request& request : requests) request.arguments["handle"] = handle;
  return agent_.Execute(requests);
} catch (const QgaRefusal& refusal) {
  good_until_ = 0;
  throw TransportError(refusal.what());
}

// The end of a longer frame may stay behind this one's newline.
void QgaMailbox::Deliver(std::string_view frame) {
  Reopen();
  AtStart(to_guest_.value(), {{"guest-file-write", {{"buf-b64", Base64Encode(frame)}}}, {"guest-file-flush"}});
  pause_ms_ = 0;
}

// A frame's numbers are in its head, so a long one need not cross twice.
std::string QgaMailbox::ReadFrame() {
  const auto read = [&](size_t count) {
    return QgaBytes(AtStart(to_host_.value(), {{"guest-file-read", {{"count", count}}}}), "buf-b64");
  };
  std::string head = read(kHeadBytes);
  if (head.size() < kHeadBytes) return head;
  return last_frame_.starts_with(head) && DecodeFrame(last_frame_) ? last_frame_ : read(kMaxCollectedText);
}

// The guest agent cannot call us, so we poll: at once while frames flow, and less often while nothing changes.
std::optional<std::string> QgaMailbox::Collect(std::vector<pollfd> also) {
  if (WaitFor(also, pause_ms_) && pause_ms_ > 0) {
    pause_ms_ = 0;
    return std::nullopt;
  }
  Reopen();
  std::string frame = ReadFrame();
  pause_ms_ = frame == last_frame_ ? std::min(pause_ms_ * 3 / 2 + 1, kLongestPauseMs) : 0;
  last_frame_ = frame;
  return frame;
}

}  // namespace proctor
